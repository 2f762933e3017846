#pragma once

#include <unistd.h>

#include <chrono>

#include "../engine/support/throw_error.hpp"
#include "train.hpp"

namespace backflow {

/// A bar on a terminal, drawn at most ten times a second. In a pipe it writes nothing.
class Progress {
 public:
  Progress(bool wanted, Index epochs)
      : on_(wanted && isatty(STDERR_FILENO) && isatty(STDOUT_FILENO)), epochs_(epochs) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { erase(); }

  /// `share` is how far the epoch after those in `history` has come.
  void show(const History& history, double share) {
    if (!on_ || Clock::now() < next_) return;
    next_ = Clock::now() + std::chrono::milliseconds(100);
    visible_ = true;
    const auto done = static_cast<std::size_t>(30 * (static_cast<double>(history.loss.size()) + share) /
                                               static_cast<double>(epochs_));
    std::fputs(
        format_text("\r[{:<30}] epoch {} of {}", std::string(done, '#'), history.loss.size() + 1, epochs_).c_str(),
        stderr);
    if (!history.loss.empty()) std::fputs(format_text(", loss {:.4g}", history.loss.back()).c_str(), stderr);
    std::fputs("\33[K", stderr);
  }

  void erase() {
    if (std::exchange(visible_, false)) std::fputs("\r\33[K", stderr);
  }

 private:
  using Clock = std::chrono::steady_clock;
  bool on_, visible_ = false;
  Index epochs_;
  Clock::time_point next_;
};

}  // namespace backflow
