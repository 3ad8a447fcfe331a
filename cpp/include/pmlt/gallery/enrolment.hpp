// Checks new pictures, and writes a person's next version.
#pragma once

#include <optional>

#include "pmlt/gallery/matcher.hpp"

namespace pmlt {

struct NewPicture {
  const Face* face = nullptr;
  int64_t date = 0;               // seconds since 1970 in UTC, or 0 where there is no clock
  const uint8_t* crop = nullptr;  // Engine::crop(), for a gallery that keeps crops
};

// Which picture an enrolment refused, and the comparison that made it do so.
struct Objection {
  size_t picture = 0;
  Decision decision;
};

struct EnrollOptions {
  static constexpr int kNothing = -1;
  static constexpr int kAll = -2;

  bool force = false;      // Skip the checks of quality, of other people and of the owner.
  int replace = kNothing;  // or kAll, or the position of one picture, to be erased
  std::optional<std::string_view> data;  // the application's field; if absent, it stays as it is
  Rate duplicate_rate = Rate::one_in(10'000);  // for the search among everyone else
  Rate owner_rate = Rate::one_in(100);         // for the match with the person's other pictures
  Objection* objection = nullptr;              // filled in after a refusal
};

namespace records {

class Enrolment {
 public:
  Enrolment(Ledger& ledger, std::string_view key, Span<const NewPicture> pictures,
            const EnrollOptions& options)
      : ledger_(ledger), key_(key), pictures_(pictures), options_(options) {}

  Status run(Engine& engine, const Matcher& matcher) {
    if (!valid_key(key_)) return Status::BadKey;
    if (options_.data.value_or("").size() > kDataBytes) return Status::DataTooLong;
    if (pictures_.size > kMostPictures) return Status::TooManyPictures;
    PMLT_TRY(find_person());
    for (size_t i = 0; i < pictures_.size; ++i) {
      Objection objection{i, {}};
      const Status status = vet(engine, matcher, i, objection.decision);
      if (status != Status::Ok && options_.objection != nullptr) *options_.objection = objection;
      PMLT_TRY(status);
    }
    PMLT_TRY(choose());
    const bool same = row_ != nullptr && !row_->damaged() && row_->content == next_.content &&
                      row_->count == next_.count && added_.empty();
    return same ? Status::Ok : write();
  }

 private:
  struct Set {
    uint8_t bits[(kMostPictures + 7) / 8] = {};

    void add(size_t i) { bits[i / 8] |= static_cast<uint8_t>(1U << i % 8); }
    bool has(size_t i) const { return (bits[i / 8] >> i % 8 & 1) != 0; }
    bool empty() const { return *std::max_element(bits, bits + sizeof bits) == 0; }
  };

  Status find_person() {
    next_.id = id_of(key_);
    const Row* last = ledger_.index().find(next_.id);
    next_.version = last != nullptr ? last->version + 1 : 0;
    if (last != nullptr && (next_.version == 0 || (next_.version & kRemoval) == kRemoval)) {
      return Status::KeyUnavailable;
    }
    row_ = last != nullptr && last->enrolled() ? last : nullptr;
    if (row_ == nullptr && pictures_.empty()) return Status::UnknownPerson;
    if (options_.replace < EnrollOptions::kAll ||
        options_.replace >= (row_ != nullptr ? row_->found : 0)) {
      return Status::BadArgument;
    }
    std::string_view data;
    if (row_ != nullptr) {
      const Status status = ledger_.read_any(*row_, old_);
      if (status != Status::RecordDamaged) PMLT_TRY(status);
      if (status == Status::Ok && old_.key_text() != key_) return Status::KeyUnavailable;
      if (status == Status::Ok) data = old_.data_text();
    }
    next_.set_texts(key_, options_.data.value_or(data));
    return Status::Ok;
  }

  Status vet(Engine& engine, const Matcher& matcher, size_t i, Decision& decision) const {
    if (pictures_[i].face == nullptr) return Status::BadArgument;
    const Face& face = *pictures_[i].face;
    decision.quality = face.quality;
    PMLT_TRY(face.quality.recognition);
    PMLT_TRY(engine.check(face));
    if (options_.force) return Status::Ok;
    PMLT_TRY(face.quality.enrolment);

    // In a very large gallery, the lowest rate that the calibration reaches has to do.
    const auto reach = static_cast<uint32_t>(1'000'000'000 / (ledger_.index().pictures().size + 1));
    const Rate rate = Rate::one_in(std::min(options_.duplicate_rate.attempts(), reach));
    decision = matcher.identify(face, rate, 1, row_);
    if (decision.accepted()) return Status::MatchesOther;
    if (decision.reason != Status::NoMatch && decision.reason != Status::RecordDamaged) {
      return decision.reason;
    }

    // It must match a stored picture of its owner, or one that came before it in this call.
    decision = matcher.verify(key_, face, options_.owner_rate);
    const bool unknown =
        decision.reason == Status::UnknownPerson || decision.reason == Status::RecordDamaged;
    if (decision.accepted() || (unknown && i == 0)) return Status::Ok;
    if (!unknown && decision.reason != Status::NoMatch) return decision.reason;
    Site site = ledger_.site();
    site.apart = 1;  // The earlier pictures have no share in it yet.
    for (size_t earlier = 0; earlier < i; ++earlier) {
      Template other = pictures_[earlier].face->features();
      if (!ledger_.contents().has(kMap)) other.map = nullptr;
      Score score = kLowestScore;
      engine.scores(face.features(), {&other, 1}, site, &score);
      decision.score = std::max(decision.score, score);
      if (score >= decision.threshold.score) return Status::Ok;
    }
    return Status::NotOwner;
  }

  const uint8_t* new_code(size_t i) const { return pictures_[i].face->features().code; }

  bool is_chosen(const uint8_t* code, size_t new_ones) const {
    const auto same = [&](const uint8_t* other) {
      return std::memcmp(code, other, kCodeBytes) == 0;
    };
    size_t i = 0;
    for (uint32_t at = first(); at != kNone; at = ledger_.next(*row_, at)) {
      if (kept_.has(i++) && same(ledger_.index().code(at))) return true;
    }
    for (i = 0; i < new_ones; ++i) {
      if (same(new_code(i))) return true;
    }
    return false;
  }

  uint32_t first() const { return row_ != nullptr ? row_->first : kNone; }

  // Damaged pictures are dropped, and a picture that is there already is not added again.
  Status choose() {
    size_t count = 0;
    const auto take = [&](Set& set, size_t i, const uint8_t* code) {
      set.add(i);
      std::memcpy(next_.code, code, kCodeBytes);
      next_.content += next_.fingerprint();
      ++count;
    };
    int i = 0;
    for (uint32_t at = first(); at != kNone; at = ledger_.next(*row_, at), ++i) {
      if (options_.replace == EnrollOptions::kAll || options_.replace == i) continue;
      const Status status = ledger_.read_checked(*row_, at, old_);
      if (status == Status::RecordDamaged) continue;
      PMLT_TRY(status);
      take(kept_, static_cast<size_t>(i), old_.code);
    }
    for (size_t k = 0; k < pictures_.size; ++k) {
      if (!is_chosen(new_code(k), k)) take(added_, k, new_code(k));
    }
    if (count == 0) return Status::BadArgument;
    if (count > kMostPictures) return Status::TooManyPictures;
    next_.count = static_cast<uint8_t>(count);
    return Status::Ok;
  }

  Status write() {
    if (!ledger_.index().fits(next_)) return Status::IndexFull;
    Address addresses[kMostPictures];
    size_t i = 0;
    for (uint32_t at = first(); at != kNone; at = ledger_.next(*row_, at)) {
      if (!kept_.has(i++)) continue;
      PMLT_TRY(ledger_.read(*row_, at, old_));
      PMLT_TRY(write(nullptr, addresses));
    }
    for (i = 0; i < pictures_.size; ++i) {
      if (added_.has(i)) PMLT_TRY(write(&pictures_[i], addresses));
    }
    return ledger_.adopt(next_, addresses);
  }

  // A new picture, or without one the picture in `old_`.
  Status write(const NewPicture* picture, Address* addresses) {
    const bool fresh = picture != nullptr;
    const Template features = fresh ? picture->face->features() : Template{old_.code, nullptr};
    const uint32_t parts = fresh ? kMap | (picture->crop != nullptr ? kCrop : 0U) : old_.parts;
    next_.parts = static_cast<uint8_t>(parts & ledger_.contents().flags);
    next_.date = fresh ? picture->date : old_.date;
    next_.quality = fresh ? picture->face->quality.overall : old_.quality;
    std::memcpy(next_.code, features.code, kCodeBytes);
    PMLT_TRY(ledger_.write(next_, addresses[next_.index], [&](uint8_t part, MutableBytes out) {
      if (!fresh) return ledger_.read_part(old_, part, out.data);
      std::memcpy(out.data, part == kMap ? features.map : picture->crop, out.size);
      return Status::Ok;
    }));
    ++next_.index;
    return Status::Ok;
  }

  Ledger& ledger_;
  std::string_view key_;
  Span<const NewPicture> pictures_;
  const EnrollOptions& options_;
  const Row* row_ = nullptr;  // null unless the person is enrolled
  Record old_;
  Head next_;
  Set kept_;   // positions among the stored pictures
  Set added_;  // positions among the new ones
};

}  // namespace records
}  // namespace pmlt
