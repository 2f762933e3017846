#include "files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>

#include "buffer_cache.hpp"
#include "throw_error.hpp"

namespace backflow {

namespace fs = std::filesystem;

std::string read_file(const std::string& path, std::string_view op) try {
  std::ifstream file(path, std::ios::binary);
  std::error_code size_error;  // A pipe has no size.
  const auto size = fs::file_size(path, size_error);
  const std::size_t chunk_size = size_error ? 1 << 16 : size + 1;
  std::string bytes;
  bytes.reserve(chunk_size);
  prefer_huge_pages(bytes.data(), static_cast<Index>(chunk_size));
  while (file) {
    const std::size_t start = bytes.size();
    bytes.resize(start + chunk_size);
    file.read(&bytes[start], static_cast<std::streamsize>(chunk_size));
    bytes.resize(start + file.gcount());
  }
  if (!file.eof()) throw_error(op, "cannot read {}: {}", path, std::strerror(errno));
  return bytes;
} catch (const std::bad_alloc&) {
  throw_out_of_memory(op);
}

namespace {

/// The final target of a chain of symbolic links, which need not exist.
fs::path resolve_symlinks(fs::path path) {
  std::error_code link_error;
  for (int link_count = 0; link_count < 40 && fs::is_symlink(path, link_error); ++link_count) {
    path = path.parent_path() / fs::read_symlink(path, link_error);
  }
  return path;
}

/// A new directory entry is lost in a crash unless its directory is flushed.
void flush_directory(const fs::path& directory) {
  const int descriptor = ::open(directory.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return;
  ::fsync(descriptor);
  ::close(descriptor);
}

/// An open file, which a writer holds locked. The lock ends with the process, so an unlocked one was left by a crash.
class TemporaryFile {
 public:
  TemporaryFile(fs::path path, int flags)
      : path(std::move(path)), descriptor_(::open(this->path.c_str(), flags | O_RDWR | O_CLOEXEC | O_NOFOLLOW, 0666)) {}
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile() {
    if (is_open()) ::close(descriptor_);
  }

  bool is_open() const { return descriptor_ >= 0; }
  bool lock(int flags) const { return ::flock(descriptor_, LOCK_EX | flags) == 0; }
  bool flush() const { return ::fsync(descriptor_) == 0; }
  /// False if another writer has removed or replaced it.
  bool is_at_path() const {
    struct stat descriptor_status{}, path_status{};
    return ::fstat(descriptor_, &descriptor_status) == 0 && ::lstat(path.c_str(), &path_status) == 0 &&
           descriptor_status.st_ino == path_status.st_ino;
  }
  void remove() const {
    if (is_at_path()) ::unlink(path.c_str());
  }

  const fs::path path;

 private:
  int descriptor_;
};

/// The names are numbered, so that the next writer finds abandoned files without listing the directory.
fs::path get_temporary_path(const fs::path& directory, int index) {
  return directory / format_text(".backflow-{}.part", index);
}

void remove_abandoned_files(const fs::path& directory) {
  constexpr int max_gap = 8;  // Concurrent writers that finished leave gaps in the indices.
  for (int index = 0, gap = 0; gap < max_gap; ++index) {
    const TemporaryFile file(get_temporary_path(directory, index), 0);
    gap = file.is_open() ? 0 : gap + 1;
    if (file.is_open() && file.lock(LOCK_NB)) file.remove();
  }
}

/// It is null, with errno set, if the directory does not allow creating a file.
std::unique_ptr<TemporaryFile> create_temporary_file(const fs::path& directory) {
  for (int index = 0;; ++index) {
    auto file = std::make_unique<TemporaryFile>(get_temporary_path(directory, index), O_CREAT | O_EXCL);
    if (!file->is_open() && errno != EEXIST) return nullptr;
    if (!file->is_open()) continue;
    file->lock(0);
    if (file->is_at_path()) return file;
  }
}

}  // namespace

void write_file(const std::string& path, std::string_view op, const std::function<void(std::ostream&)>& write) {
  const auto require_success = [&](bool succeeded) {
    if (!succeeded) throw_error(op, "cannot write {}: {}", path, std::strerror(errno));
  };
  std::error_code ignored_error;
  const fs::path target = resolve_symlinks(path);
  const fs::file_status target_status = fs::symlink_status(target, ignored_error);
  if (fs::exists(target_status)) {
    if (!fs::is_regular_file(target_status)) throw_error(op, "cannot write {}: it is not a regular file", path);
    // Renaming would bypass the file's own permissions, and so would the superuser.
    const auto write_permissions = fs::perms::owner_write | fs::perms::group_write | fs::perms::others_write;
    if ((target_status.permissions() & write_permissions) == fs::perms::none || ::access(target.c_str(), W_OK) != 0) {
      throw_error(op, "cannot write {}: it is read-only; choose another path, or make it writable", path);
    }
  }
  const fs::path directory = fs::absolute(target, ignored_error).parent_path();
  remove_abandoned_files(directory);
  const std::unique_ptr<TemporaryFile> temporary = create_temporary_file(directory);
  require_success(temporary != nullptr);
  try {
    std::ofstream file(temporary->path, std::ios::binary);
    require_success(file.good());
    if (fs::exists(target_status)) fs::permissions(temporary->path, target_status.permissions(), ignored_error);
    write(file);
    file.close();
    require_success(file.good() && temporary->flush() && temporary->is_at_path());
    require_success(std::rename(temporary->path.c_str(), target.c_str()) == 0);
  } catch (...) {
    temporary->remove();
    throw;
  }
  flush_directory(directory);
}

}  // namespace backflow
