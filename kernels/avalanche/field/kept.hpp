#pragma once

#include <map>
#include <mutex>

namespace flopwise::avalanche {

// What `make` returns for this key. Each place in the code makes it once, and keeps it.
template <class Key, class Make>
const auto& kept(const Key& key, Make make) {
  static std::map<Key, decltype(make())> made;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  const auto found = made.find(key);
  return (found != made.end() ? found : made.emplace(key, make()).first)->second;
}

}  // namespace flopwise::avalanche
