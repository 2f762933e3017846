#pragma once

namespace backflow {

/// Runs `callback` when this thread ends, or when this thread unloads the library or ends the process. A thread_local
/// with a destructor would keep a plugin loaded, and would be destroyed before the destructors of globals run.
void run_at_thread_exit(void (*callback)());

}  // namespace backflow
