#error "the user's own engine/value.hpp was taken for backflow's"
