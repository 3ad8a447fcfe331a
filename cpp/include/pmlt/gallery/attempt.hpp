// One person stepping up to the door.
#pragma once

#include "pmlt/gallery/gallery.hpp"

namespace pmlt {

struct AttemptOptions {
  uint32_t frames = 5;          // the most that it takes
  bool needs_liveness = false;  // Accept no one until liveness(true).
};

// The rate holds for all the frames together. Start a new attempt only for a new approach: each
// one gives a stranger another chance.
class Attempt {
 public:
  // Identifies.
  explicit Attempt(Rate rate, const AttemptOptions& options = {})
      : rate_(rate), frames_(options.frames), live_(!options.needs_liveness) {
    if (frames_ == 0) best_.reason = Status::BadArgument;
  }

  // Verifies that this is the person with that key, such as the owner of a badge.
  Attempt(std::string_view key, Rate rate, const AttemptOptions& options = {})
      : Attempt(rate, options) {
    claim_ = Text(key);
    if (!records::valid_key(key)) {
      best_.reason = Status::BadKey;
      frames_ = 0;
    }
  }

  // Uses up a frame, also if the face could not be extracted. Does nothing once the face has
  // matched or the attempt is done().
  Decision add(const Matcher& matcher, const Face& face) {
    if (done() || best_.accepted()) return decision();
    const Decision latest = claim_.size != 0 ? matcher.verify(claim_.view(), face, rate_, frames_)
                                             : matcher.identify(face, rate_, frames_);
    ++used_;
    if (latest.accepted() || latest.score >= best_.score) best_ = latest;
    return decision();
  }

  Decision add(Gallery& gallery, const Face& face) { return add(gallery.matcher(), face); }

  // The result of the terminal's own check. One failure ends the attempt for good.
  void liveness(bool live) { (live ? live_ : vetoed_) = true; }

  // Whether more frames can change nothing. The liveness result may still be awaited.
  bool done() const { return vetoed_ || used_ >= frames_ || (best_.accepted() && live_); }
  uint32_t frames_used() const { return used_; }

  // That of the best frame so far.
  Decision decision() const {
    Decision decision = best_;
    if (vetoed_ || (best_.accepted() && !live_)) {
      decision.reason = vetoed_ ? Status::NotLive : Status::AwaitingLiveness;
      decision.person = decision.data = {};
    }
    return decision;
  }

 private:
  Rate rate_;
  uint32_t frames_;
  uint32_t used_ = 0;
  bool live_;
  bool vetoed_ = false;
  Text claim_;
  Decision best_;
};

}  // namespace pmlt
