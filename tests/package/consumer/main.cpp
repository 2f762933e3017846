#include <cmath>

double slope();

int main() { return std::abs(slope() - 6000) < 1e-9 ? 0 : 1; }
