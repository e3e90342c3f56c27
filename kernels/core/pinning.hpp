#pragma once

namespace flopwise::cpu {

// While it lives, the main thread keeps to the core that start_threads left free for it. Otherwise
// a wake-up can put it on a worker's core, where the two spin at each barrier for milliseconds.
class MainThreadPin {
 public:
  MainThreadPin();
  MainThreadPin(const MainThreadPin&) = delete;
  MainThreadPin& operator=(const MainThreadPin&) = delete;
  ~MainThreadPin();
};

}  // namespace flopwise::cpu
