// Reads a column through Arrow's C stream interface, whose layouts its specification fixes.
#pragma once

#include <cstdint>
#include <deque>
#include <stdexcept>
#include <string>

namespace fusedloss::arrow {

struct Schema {
  const char *format, *name, *metadata;
  std::int64_t flags, child_count;
  Schema **children, *dictionary;
  void (*release)(Schema*);
  void* private_data;
};

struct Array {
  std::int64_t length, null_count, offset, buffer_count, child_count;
  const char* const* buffers;
  Array **children, *dictionary;
  void (*release)(Array*);
  void* private_data;
};

struct Stream {
  int (*get_schema)(Stream*, Schema*);
  int (*get_next)(Stream*, Array*);
  const char* (*get_last_error)(Stream*);
  void (*release)(Stream*);
  void* private_data;
};

template <class Part> struct Owned : Part {
  Owned() : Part{} {}
  Owned(const Owned&) = delete;
  ~Owned() {
    if (this->release) this->release(this);
  }
};

// The caller keeps the stream, and releases it.
class Column {
 public:
  explicit Column(Stream* stream) : stream_(stream) {
    check(stream_->get_schema(stream_, &schema_));
  }

  std::string format() const { return schema_.format; }

  // Valid as long as the column. Null after the last.
  const Array* next() {
    Array& array = arrays_.emplace_back();
    check(stream_->get_next(stream_, &array));
    return array.release ? &array : nullptr;
  }

 private:
  void check(int status) const {
    if (status == 0) return;
    const char* cause = stream_->get_last_error(stream_);
    throw std::invalid_argument(cause ? cause : "an Arrow column could not be read");
  }

  Stream* stream_;
  Owned<Schema> schema_;
  std::deque<Owned<Array>> arrays_;
};

}  // namespace fusedloss::arrow
