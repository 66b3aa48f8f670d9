#include "keys/factorize.hpp"

#include <algorithm>
#include <cstring>
#include <limits>
#include <stdexcept>
#include <string_view>

#include "runtime/buffer.hpp"
#include "runtime/interrupts.hpp"
#include "runtime/threads.hpp"
#include "simd/inline.hpp"

namespace fusedloss {
namespace {

template <class Word> FL_INLINE Word load(const char* from) {
  Word word;
  std::memcpy(&word, from, sizeof word);
  return word;
}

FL_INLINE std::uint64_t mix(std::uint64_t hash, std::uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 32;
}

// With the length, `head` and `tail` tell apart all items of up to 16 bytes.
struct Item {
  const char* bytes;
  std::int64_t length;
  std::uint64_t head, tail, hash;

  Item() = default;
  FL_INLINE Item(const char* from, std::int64_t size)
      : bytes(from), length(size), head(0), tail(0) {
    if (size >= 8) {
      head = load<std::uint64_t>(from), tail = load<std::uint64_t>(from + size - 8);
    } else if (size >= 4) {
      head = load<std::uint32_t>(from), tail = load<std::uint32_t>(from + size - 4);
    } else if (size > 0) {
      head = std::uint8_t(from[0]) | std::uint8_t(from[size / 2]) << 8,
      tail = std::uint8_t(from[size - 1]);
    }
    hash = size == 8 ? 0 : mix(size, head);
    for (std::int64_t at = 8; at + 8 < size; at += 8)
      hash = mix(hash, load<std::uint64_t>(from + at));
    hash = mix(hash, tail) * 0xd6e8feb86659fd93;
  }
};

// A hash table with linear probing.
class Dictionary {
 public:
  Dictionary() { resize(10); }

  FL_INLINE void expect([[maybe_unused]] const Item& item) const {
#if defined(__GNUC__)
    __builtin_prefetch(&entries_[item.hash >> shift_]);
#endif
  }
  bool is_large() const { return distinct.size() > 4096; }

  FL_INLINE std::int32_t code_of(const Item& item, std::int64_t row) {
    for (std::uint64_t at = item.hash >> shift_;; at = (at + 1) & mask_) {
      const Entry& entry = entries_[at];
      if (entry.head == item.head && entry.tail == item.tail && entry.length == item.length &&
          (item.length <= 16 || has_same_middle(distinct[entry.code].bytes, item))) {
        return entry.code;
      }
      if (entry.length < 0) return insert(at, item, row);
    }
  }

  std::vector<Distinct> distinct;

 private:
  struct Entry {
    std::uint64_t head, tail;
    std::int64_t length;  // negative if the entry is free
    std::int32_t code;
    std::uint32_t high_hash;
  };

  static FL_INLINE bool has_same_middle(const char* bytes, const Item& item) {
    std::uint64_t difference = 0;
    for (std::int64_t at = 8; at + 8 < item.length; at += 8)
      difference |= load<std::uint64_t>(bytes + at) ^ load<std::uint64_t>(item.bytes + at);
    return difference == 0;
  }

  // A small table is kept sparse, since each collision costs a mispredicted branch.
  std::int32_t insert(std::uint64_t at, const Item& item, std::int64_t row) {
    if (distinct.size() >= 1 << 30) throw std::length_error("a key has over 2^30 distinct values");
    const auto code = std::int32_t(distinct.size());
    distinct.push_back({row, item.bytes, item.length});
    entries_[at] = {item.head, item.tail, item.length, code, std::uint32_t(item.hash >> 32)};
    if (distinct.size() * (is_large() ? 2 : 8) > mask_) resize(64 - shift_ + 1);
    return code;
  }

  void resize(int bits) {
    const Buffer<Entry> old = std::move(entries_);
    const std::uint64_t old_size = old.get() ? mask_ + 1 : 0;
    shift_ = 64 - bits;
    mask_ = (std::uint64_t(1) << bits) - 1;
    entries_ = Buffer<Entry>(mask_ + 1);
    std::fill_n(entries_.get(), mask_ + 1, Entry{0, 0, -1, 0, 0});
    for (std::uint64_t i = 0; i < old_size; ++i) {
      note_step(i);
      if (old[i].length < 0) continue;
      std::uint64_t at = std::uint64_t(old[i].high_hash) << 32 >> shift_;
      while (entries_[at].length >= 0) at = (at + 1) & mask_;
      entries_[at] = old[i];
    }
  }

  Buffer<Entry> entries_;
  std::uint64_t mask_ = 0;
  int shift_ = 0;
};

constexpr auto kAlways = [](std::int64_t) { return true; };

// Gives items `first` to `last` their codes. A large table is asked for a batch of entries ahead.
template <class ItemAt, class RowOf, class IsPresent>
void encode(Dictionary& dictionary, std::int64_t first, std::int64_t last,
            std::int32_t* __restrict codes, const ItemAt item_at, const RowOf row_of,
            const IsPresent is_present) {
  constexpr std::int64_t kBatch = 64;
  Item items[kBatch];
  for (; first < last; first += kBatch) {
    const std::int64_t end = std::min(last, first + kBatch);
    if (first % 1024 < kBatch) note_work(1024);
    if (dictionary.is_large()) {
      for (std::int64_t i = first; i < end; ++i) {
        if (is_present(i)) dictionary.expect(items[i - first] = item_at(i));
      }
      for (std::int64_t i = first; i < end; ++i)
        codes[i] = is_present(i) ? dictionary.code_of(items[i - first], row_of(i)) : -1;
    } else {
      for (std::int64_t i = first; i < end; ++i)
        codes[i] = is_present(i) ? dictionary.code_of(item_at(i), row_of(i)) : -1;
    }
  }
}

// `row` is that of the stretch's first item.
void encode_stretch(Dictionary& dictionary, const Stretch stretch, std::int64_t row,
                    std::int64_t first, std::int64_t last, std::int32_t* codes) {
  const auto row_of = [=](std::int64_t i) { return row + i; };
  const auto is_present = [=](std::int64_t i) FL_INLINE_LAMBDA {
    const std::int64_t bit = stretch.first_bit + i;
    return stretch.present[bit >> 3] >> (bit & 7) & 1;
  };
  const auto with = [&](const auto& item_at) {
    if (stretch.present)
      return encode(dictionary, first, last, codes + row, item_at, row_of, is_present);
    encode(dictionary, first, last, codes + row, item_at, row_of, kAlways);
  };
  const auto with_offsets = [&](auto offset) {
    with([=](std::int64_t i) FL_INLINE_LAMBDA {
      const auto start = load<decltype(offset)>(stretch.items + i * sizeof offset);
      return Item(stretch.text[0] + start,
                  load<decltype(offset)>(stretch.items + (i + 1) * sizeof offset) - start);
    });
  };
  switch (stretch.layout) {
    case Stretch::kFixedWidth:
      if (stretch.width == 8)
        return with([=](std::int64_t i)
                        FL_INLINE_LAMBDA { return Item(stretch.items + i * stretch.stride, 8); });
      return with([=](std::int64_t i) FL_INLINE_LAMBDA {
        return Item(stretch.items + i * stretch.stride, stretch.width);
      });
    case Stretch::kOffsets32:
      return with_offsets(std::int32_t());
    case Stretch::kOffsets64:
      return with_offsets(std::int64_t());
    case Stretch::kStringViews:
      // A length, then either up to 12 bytes, or else 4 bytes, a buffer's number and an offset.
      return with([=](std::int64_t i) FL_INLINE_LAMBDA {
        const char* view = stretch.items + 16 * i;
        const auto length = load<std::int32_t>(view);
        return Item(length <= 12 ? view + 4
                                 : stretch.text[load<std::int32_t>(view + 8)] +
                                       load<std::int32_t>(view + 12),
                    length);
      });
  }
}

}  // namespace

// Each thread numbers its own rows. The first one's dictionary then takes in the others' items.
std::vector<Distinct> factorize(const std::vector<Stretch>& column, std::int32_t* codes) {
  std::int64_t rows = 0;
  for (const Stretch& stretch : column) rows += stretch.count;
  const int threads = threads_for(4.0 * rows);
  const auto cut = [&](std::int64_t part) { return rows * part / threads; };
  std::vector<Dictionary> parts(threads);
  run_ranges(threads, threads, [&](std::int64_t part, std::int64_t) {
    Dictionary own;
    std::int64_t row = 0;
    for (const Stretch& stretch : column) {
      encode_stretch(own, stretch, row, std::max<std::int64_t>(cut(part) - row, 0),
                     std::min(cut(part + 1) - row, stretch.count), codes);
      row += stretch.count;
    }
    parts[part] = std::move(own);
  });

  std::vector<std::vector<std::int32_t>> new_codes(threads);
  for (int part = 1; part < threads; ++part) {
    const std::vector<Distinct>& items = parts[part].distinct;
    new_codes[part].resize(items.size() + 1, -1);
    encode(
        parts[0], 0, items.size(), new_codes[part].data() + 1,
        [&](std::int64_t i) { return Item(items[i].bytes, items[i].length); },
        [&](std::int64_t i) { return items[i].first_row; }, kAlways);
  }
  run_ranges(rows - cut(1), threads, [&](std::int64_t first, std::int64_t last) {
    for (int part = 1; part < threads; ++part) {
      const std::int32_t* new_code = new_codes[part].data() + 1;
      const std::int64_t end = std::min(cut(part + 1), cut(1) + last);
      for (std::int64_t i = std::max(cut(part), cut(1) + first); i < end; ++i)
        codes[i] = new_code[codes[i]];
    }
  });
  return std::move(parts[0].distinct);
}

// The first 16 bytes are copied beside each code, so that most comparisons stay in cache.
std::vector<std::int32_t> sorted_codes(const std::vector<Distinct>& items) {
  struct Prefix {
    std::uint64_t words[2];
    std::int32_t code;
  };
  const auto bytes_of = [&](std::int32_t code) {
    return std::string_view(items[code].bytes, items[code].length);
  };
  std::vector<Prefix> prefixes(items.size());
  for (std::int32_t code = 0; code < std::int32_t(items.size()); ++code) {
    note_step(code);
    prefixes[code].code = code;
    for (std::int64_t i = 0; i < std::min<std::int64_t>(16, items[code].length); ++i)
      prefixes[code].words[i / 8] |= std::uint64_t(std::uint8_t(items[code].bytes[i]))
                                     << (56 - i % 8 * 8);
  }
  std::int64_t comparisons = 0;
  std::sort(prefixes.begin(), prefixes.end(), [&](const Prefix& a, const Prefix& b) {
    note_step(++comparisons);
    if (a.words[0] != b.words[0]) return a.words[0] < b.words[0];
    return a.words[1] != b.words[1] ? a.words[1] < b.words[1] : bytes_of(a.code) < bytes_of(b.code);
  });
  std::vector<std::int32_t> codes;
  for (const Prefix& prefix : prefixes) codes.push_back(prefix.code);
  return codes;
}

}  // namespace fusedloss
