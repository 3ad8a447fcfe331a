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

// Whether an enrolment refused a picture, and the comparison that made it do so.
struct Verdict {
  Status status = Status::Ok;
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
  bool pass_over = false;  // Leave out the refused pictures, and fail only if that is all of them.
  Verdict* verdicts = nullptr;  // null, or one for each picture
  uint64_t version = 0;         // only to migrate: PersonInfo::version in the old gallery
};

namespace records {

class Enrolment {
 public:
  Enrolment(Ledger& ledger, Engine& engine, std::string_view key, Span<const NewPicture> pictures,
            const EnrollOptions& options)
      : ledger_(ledger), engine_(engine), key_(key), pictures_(pictures), options_(options) {}

  Status run(const Matcher& matcher) {
    if (!valid_key(key_)) return Status::BadKey;
    if (options_.data.value_or("").size() > kDataBytes) return Status::DataTooLong;
    if (pictures_.size > kMostPictures) return Status::TooManyPictures;
    PMLT_TRY(find_person());
    Status refusal = Status::Ok;
    for (size_t i = 0; i < pictures_.size; ++i) {
      Verdict verdict;
      verdict.status = vet(matcher, i, verdict.decision);
      if (options_.verdicts != nullptr) options_.verdicts[i] = verdict;
      if (verdict.status == Status::Ok) {
        passed_.add(i);
        continue;
      }
      refusal = verdict.status;
      if (!options_.pass_over || refusal == Status::StorageFailed) return refusal;
    }
    if (passed_.empty()) PMLT_TRY(refusal);
    PMLT_TRY(choose());
    const bool same = row_ != nullptr && !row_->damaged() && row_->content == next_.content &&
                      row_->count == next_.count && added_.empty();
    return same ? Status::Ok : write();
  }

 private:
  struct Set {
    uint8_t bits[(kMostPictures + 7) / 8] = {};
    uint8_t size = 0;

    void add(size_t i) {
      bits[i / 8] |= static_cast<uint8_t>(1U << i % 8);
      ++size;
    }
    bool has(size_t i) const { return (bits[i / 8] >> i % 8 & 1) != 0; }
    bool empty() const { return size == 0; }
  };

  Status find_person() {
    next_.id = id_of(key_);
    const Row* last = ledger_.index().find(next_.id);
    next_.version = std::max(last != nullptr ? last->version + 1 : 0, options_.version);
    if ((last != nullptr && last->version == UINT64_MAX) ||
        (next_.version & kRemoval) == kRemoval) {
      return Status::KeyUnavailable;
    }
    row_ = last != nullptr && last->enrolled() ? last : nullptr;
    if (row_ == nullptr && pictures_.empty()) return Status::UnknownPerson;
    if (row_ == nullptr && last != nullptr)
      next_.version = not_before(next_.version, pictures_[0].date);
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

  Status vet(const Matcher& matcher, size_t i, Decision& decision) const {
    if (pictures_[i].face == nullptr) return Status::BadArgument;
    const Face& face = *pictures_[i].face;
    decision.quality = face.quality;
    PMLT_TRY(face.quality.recognition);
    PMLT_TRY(engine_.check(face));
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

    return match_owner(matcher, i, decision);
  }

  // It must match a stored picture of its owner, or one that has passed in this call.
  Status match_owner(const Matcher& matcher, size_t i, Decision& decision) const {
    const Face& face = *pictures_[i].face;
    decision = matcher.verify(key_, face, options_.owner_rate);
    const bool unknown =
        decision.reason == Status::UnknownPerson || decision.reason == Status::RecordDamaged;
    if (unknown && passed_.empty()) return Status::Ok;
    if (!unknown && !decision.accepted() && decision.reason != Status::NoMatch) {
      return decision.reason;
    }
    const uint32_t comparisons = (unknown ? 0U : row_->count) + passed_.size;
    PMLT_TRY(engine_.model().calibration().threshold(options_.owner_rate, comparisons,
                                                     decision.threshold));
    Site site = ledger_.site();
    site.apart = 1;  // The earlier pictures have no share in it yet.
    for (size_t earlier = 0; earlier < i && decision.margin() < 0; ++earlier) {
      if (!passed_.has(earlier)) continue;
      Template other = pictures_[earlier].face->features();
      if (!ledger_.contents().has(kMap)) other.map = nullptr;
      Score score = kLowestScore;
      engine_.scores(face.features(), {&other, 1}, site, &score);
      decision.score = std::max(decision.score, score);
    }
    decision.reason = decision.margin() < 0 ? Status::NotOwner : Status::Ok;
    if (!decision.accepted()) decision.person = decision.data = {};
    return decision.reason;
  }

  // Puts a new picture's code and the checksum of its map in `next_`.
  void describe(const NewPicture& picture) {
    const Template features = picture.face->features();
    std::memcpy(next_.code, features.code, kCodeBytes);
    next_.map_crc = fast_crc32({features.map, ledger_.contents().map_bytes});
  }

  // The same for the picture in `old_`.
  void describe_old() {
    std::memcpy(next_.code, old_.code, kCodeBytes);
    next_.map_crc = old_.map_crc;
  }

  uint32_t first() const { return row_ != nullptr ? row_->first : kNone; }

  // Damaged pictures are dropped, and a picture that is there already is not added again.
  Status choose() {
    uint32_t seen[kMostPictures];  // the high halves of fingerprints
    const auto take = [&](Set& set, size_t i) {
      uint32_t* end = seen + next_.count;
      const uint64_t fingerprint = next_.fingerprint();
      if (std::find(seen, end, fingerprint >> 32) != end) return Status::Ok;
      if (next_.count == kMostPictures) return Status::TooManyPictures;
      set.add(i);
      seen[next_.count++] = static_cast<uint32_t>(fingerprint >> 32);
      next_.content += fingerprint;
      return Status::Ok;
    };
    int i = 0;
    for (uint32_t at = first(); at != kNone; at = ledger_.next(*row_, at), ++i) {
      if (options_.replace == EnrollOptions::kAll || options_.replace == i) continue;
      const Status status = ledger_.read_checked(*row_, at, old_);
      if (status == Status::RecordDamaged) continue;
      PMLT_TRY(status);
      describe_old();
      PMLT_TRY(take(kept_, static_cast<size_t>(i)));
    }
    for (size_t k = 0; k < pictures_.size; ++k) {
      if (!passed_.has(k)) continue;
      describe(pictures_[k]);
      PMLT_TRY(take(added_, k));
    }
    return next_.count != 0 ? Status::Ok : Status::BadArgument;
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
    const uint32_t parts = fresh ? kMap | (picture->crop != nullptr ? kCrop : 0U) : old_.parts;
    next_.parts = static_cast<uint8_t>(parts & ledger_.contents().flags);
    next_.date = fresh ? picture->date : old_.date;
    next_.quality = fresh ? picture->face->quality.overall : old_.quality;
    fresh ? describe(*picture) : describe_old();
    PMLT_TRY(ledger_.write(next_, addresses[next_.index], [&](uint8_t part, MutableBytes out) {
      if (!fresh) return ledger_.read_part(old_, part, out.data);
      std::memcpy(out.data, part == kMap ? picture->face->features().map : picture->crop, out.size);
      return Status::Ok;
    }));
    ++next_.index;
    return Status::Ok;
  }

  Ledger& ledger_;
  Engine& engine_;
  std::string_view key_;
  Span<const NewPicture> pictures_;
  const EnrollOptions& options_;
  const Row* row_ = nullptr;  // null unless the person is enrolled
  Record old_;
  Head next_;
  Set kept_;    // positions among the stored pictures
  Set passed_;  // positions among the new ones
  Set added_;   // those of them that are not there already
};

}  // namespace records
}  // namespace pmlt
