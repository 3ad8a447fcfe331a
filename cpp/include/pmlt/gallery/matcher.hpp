// A gallery's decisions: is this that person, and who is this?
#pragma once

#include "pmlt/engine.hpp"
#include "pmlt/gallery/ledger.hpp"

namespace pmlt {

// True only when the door may open.
struct [[nodiscard]] Decision {
  Status reason = Status::NoFace;  // Ok when accepted; otherwise why not, errors included
  Text person;                     // empty unless accepted
  Text data;                       // the application's field of that person
  Score score = kLowestScore;      // the best one, accepted or not
  Threshold threshold;
  Quality quality;       // the probe's
  uint32_t damaged = 0;  // pictures that should have been compared, but are damaged

  bool accepted() const { return reason == Status::Ok; }
  explicit operator bool() const { return accepted(); }
  // How far the score is above the threshold, in Q16 decades. Negative for a refusal.
  int64_t margin() const { return int64_t{score} - threshold.score; }
};

// Reads a gallery and changes nothing. Each thread can have its own, with its own engine and
// scratch memory, while no one changes the gallery.
class Matcher {
 public:
  static constexpr size_t kMostMaps = 32;

  // For a gallery of so many pictures. Scoring several maps at once is a little faster.
  static constexpr size_t scratch_bytes(size_t pictures, size_t map_bytes, size_t maps = 1) {
    return Arena::kAlignment + ranking_bytes(pictures) + maps * map_stride(map_bytes);
  }
  static constexpr size_t ranking_bytes(size_t pictures) {
    return Arena::bytes<int32_t>(2 * pictures);
  }

  // Refuses everything, for this reason.
  explicit Matcher(Status failure) : ready_(failure) {}

  // `ranking` has two numbers for each picture, and `maps` holds at least one with its trailer.
  Matcher(const records::Ledger& ledger, Engine& engine, int32_t* ranking, MutableBytes maps)
      : ledger_(&ledger), engine_(&engine), ranking_(ranking), maps_(maps) {}

  // `frames` is how many the attempt may make. They share the rate.
  Decision verify(std::string_view key, const Face& face, Rate rate, uint32_t frames = 1) const {
    Decision decision;
    decision.reason = verify(key, face, rate, frames, decision);
    return decision;
  }

  // The rate holds for the whole search. Someone can be left out of it, by `except`.
  Decision identify(const Face& face, Rate rate, uint32_t frames = 1,
                    const records::Row* except = nullptr) const {
    Decision decision;
    decision.reason = identify(face, rate, frames, except, decision);
    return decision;
  }

  // Calls take(face's position, person's position, score) for every face and every picture that is
  // not damaged. Positions of people are those of Gallery::person().
  template <class Take>
  Status score_all(Span<const Face* const> faces, Take take) const {
    PMLT_TRY(ready_);
    for (const Face* face : faces) PMLT_TRY(engine_->check(*face));
    const auto pictures = ledger_->index().pictures();
    for (uint32_t at = 0; at < pictures.size; ++at) chosen()[at] = at;
    uint32_t damaged = 0;
    return score(faces, pictures.size, damaged, [&](size_t face, uint32_t picture, Score value) {
      take(face, uint32_t{pictures[picture].row}, value);
    });
  }

 private:
  using Row = records::Row;

  static constexpr size_t map_stride(size_t map_bytes) {
    return Arena::bytes(map_bytes + records::kLargestTrailer);
  }

  // The pictures to score.
  uint32_t* chosen() const {
    return reinterpret_cast<uint32_t*>(ranking_) + ledger_->index().pictures().size;
  }

  Status begin(const Face& face, Rate rate, uint64_t pictures, uint32_t frames,
               Decision& decision) const {
    decision.quality = face.quality;
    PMLT_TRY(engine_->model().calibration().threshold(
        rate, std::max<uint64_t>(pictures, 1) * frames, decision.threshold));
    PMLT_TRY(face.quality.recognition);
    return engine_->check(face);
  }

  Status verify(std::string_view key, const Face& face, Rate rate, uint32_t frames,
                Decision& decision) const {
    PMLT_TRY(ready_);
    if (!records::valid_key(key)) return Status::BadKey;
    const Row* row = ledger_->index().find(records::id_of(key));
    PMLT_TRY(begin(face, rate, row != nullptr ? row->count : 0, frames, decision));
    if (row == nullptr || !row->enrolled()) return Status::UnknownPerson;
    const Row* best = nullptr;
    decision.damaged = static_cast<uint32_t>(row->count - row->found);
    PMLT_TRY(keep_best(face, choose_pictures(*row), best, decision));
    return best != nullptr ? conclude(*row, key, decision) : Status::RecordDamaged;
  }

  Status identify(const Face& face, Rate rate, uint32_t frames, const Row* except,
                  Decision& decision) const {
    PMLT_TRY(ready_);
    PMLT_TRY(begin(face, rate, ledger_->index().pictures().size, frames, decision));
    const Row* best = nullptr;
    PMLT_TRY(keep_best(face, choose_shortlist(face, except), best, decision));
    if (best == nullptr) return decision.damaged != 0 ? Status::RecordDamaged : Status::NoMatch;
    if (best->found > 1) {
      // Their other pictures may have missed the shortlist. This is the score that verify gives.
      const uint32_t damaged = decision.damaged;
      PMLT_TRY(keep_best(face, choose_pictures(*best), best, decision));
      decision.damaged = damaged;
    }
    return conclude(*best, {}, decision);
  }

  // The name comes from the record itself, and must be `claimed` if there is a claim.
  Status conclude(const Row& row, std::string_view claimed, Decision& decision) const {
    if (decision.score < decision.threshold.score) return Status::NoMatch;
    records::Record record;
    PMLT_TRY(ledger_->read_any(row, record));
    if (!claimed.empty() && record.key_text() != claimed) return Status::UnknownPerson;
    decision.person = Text(record.key_text());
    decision.data = Text(record.data_text());
    return Status::Ok;
  }

  size_t choose_pictures(const Row& row) const {
    size_t count = 0;
    for (uint32_t at = row.first; at != records::kNone; at = ledger_->next(row, at)) {
      chosen()[count++] = at;
    }
    return count;
  }

  size_t choose_shortlist(const Face& face, const Row* except) const {
    const records::Index& index = ledger_->index();
    const auto pictures = index.pictures();
    if (pictures.empty()) return 0;
    engine_->rank(face.features(), index.code(0), kCodeBytes, pictures.size, ledger_->site(),
                  ranking_);
    const auto row_of = [&](uint32_t picture) { return &index.rows()[pictures[picture].row]; };
    // Ties go by id, so that the order of enrolment changes nothing.
    const auto closer = [&](uint32_t a, uint32_t b) {
      return ranking_[a] != ranking_[b] ? ranking_[a] > ranking_[b] : row_of(a)->id < row_of(b)->id;
    };
    const size_t most = engine_->shortlist(pictures.size);
    uint32_t* heap = chosen();  // The farthest is on top.
    size_t count = 0;
    int32_t bar = INT32_MIN;
    for (uint32_t at = 0; at < pictures.size; ++at) {
      if (ranking_[at] < bar || row_of(at) == except) continue;
      heap[count++] = at;
      std::push_heap(heap, heap + count, closer);
      if (count > most) {
        bar = ranking_[heap[0]];
        std::pop_heap(heap, heap + count--, closer);
      }
    }
    return count;
  }

  Status keep_best(const Face& face, size_t count, const Row*& best, Decision& decision) const {
    const records::Index& index = ledger_->index();
    const Face* const faces[] = {&face};
    return score(faces, count, decision.damaged, [&](size_t, uint32_t picture, Score value) {
      const Row& row = index.rows()[index.pictures()[picture].row];
      if (best == nullptr || value > decision.score ||
          (value == decision.score && row.id < best->id)) {
        best = &row;
        decision.score = value;
      }
    });
  }

  // Each picture is read and checked anew, so damage since opening is never matched either.
  Status read(uint32_t picture, uint8_t* map, Template& out) const {
    const records::Index& index = ledger_->index();
    records::Record record;
    PMLT_TRY(ledger_->read(index.rows()[index.pictures()[picture].row], picture, record));
    if (record.mended) return Status::RecordDamaged;
    const bool with_map = (record.parts & records::kMap) != 0;
    out = {index.code(picture), with_map ? map : nullptr};
    return with_map ? ledger_->read_part(record, records::kMap, map) : Status::Ok;
  }

  // Scores the first `count` chosen pictures.
  template <class Take>
  Status score(Span<const Face* const> faces, size_t count, uint32_t& damaged, Take take) const {
    const records::Contents& contents = ledger_->contents();
    const size_t stride = contents.has(records::kMap) ? map_stride(contents.map_bytes) : 0;
    const size_t most = stride != 0 ? std::min(maps_.size / stride, kMostMaps) : kMostMaps;
    Template batch[kMostMaps];
    uint32_t pictures[kMostMaps];
    Score scores[kMostMaps];
    for (size_t at = 0; at < count;) {
      size_t size = 0;
      for (; at < count && size < most; ++at) {
        pictures[size] = chosen()[at];
        const Status status = read(pictures[size], maps_.data + size * stride, batch[size]);
        if (status != Status::RecordDamaged) PMLT_TRY(status);
        damaged += status == Status::Ok ? 0 : 1;
        size += status == Status::Ok ? 1 : 0;
      }
      for (size_t face = 0; face < faces.size; ++face) {
        engine_->scores(faces[face]->features(), {batch, size}, ledger_->site(), scores);
        for (size_t i = 0; i < size; ++i) take(face, pictures[i], scores[i]);
      }
    }
    return Status::Ok;
  }

  Status ready_ = Status::Ok;
  const records::Ledger* ledger_ = nullptr;
  Engine* engine_ = nullptr;
  int32_t* ranking_ = nullptr;
  MutableBytes maps_;
};

}  // namespace pmlt
