// A gallery where there is an operating system: it grows, and threads and processes can share it.
#pragma once

#include <sys/mman.h>

#include <memory>
#include <mutex>
#include <shared_mutex>
#include <utility>

#include "pmlt/gallery/attempt.hpp"
#include "pmlt/posix/file.hpp"

namespace pmlt::posix {

// Each call sees what other processes have changed.
class SharedGallery {
 public:
  // The backing and the model outlive it. The capacity in `options` is ignored.
  SharedGallery(Backing& backing, const Model& model, const GalleryOptions& options = {})
      : backing_(backing), model_(model), options_(options) {
    options_.tidy_by_hand = false;
  }

  Status create() {
    return locked(true, [&] { return load(0, true); });
  }

  // Also finishes any erasing that a crash has interrupted, if it can.
  Status open() {
    bool untidy = false;
    PMLT_TRY(hold([&](const Gallery& gallery) {
      untidy = gallery.untidy();
      return Status::Ok;
    }));
    if (untidy) static_cast<void>(change([](Gallery& gallery) { return gallery.tidy_all(); }));
    return Status::Ok;
  }

  // Calls visit(const Gallery&), side by side with other readers. It calls it again if another
  // process changed the gallery meanwhile, and then only the second result counts.
  template <class Visitor>
  Status read(Visitor visit) {
    {
      std::unique_lock turn(turn_);
      const std::shared_lock shared(mutex_);
      turn.unlock();
      if (fresh()) {
        const Status status = visit(std::as_const(gallery_));
        if (fresh()) return status;
      }
    }
    return hold([&](const Gallery& gallery) { return visit(gallery); });
  }

  // As read(), for visit(const Matcher&).
  template <class Visitor>
  Status match(Visitor visit) {
    return read([&](const Gallery& gallery) { return visit(matcher(gallery)); });
  }

  // This thread's matcher, inside read().
  Matcher matcher(const Gallery& gallery) const {
    thread_local std::vector<uint8_t> memory;
    thread_local Engine engine;
    const size_t workspace = model_.workspace_bytes();
    const size_t scratch = Matcher::scratch_bytes(gallery.pictures(), model_.map_bytes(), 8);
    if (memory.size() < workspace + scratch) memory.resize(workspace + scratch);
    const Status status = engine.open(model_, {memory.data(), workspace});
    if (status != Status::Ok) return Matcher(status);
    return gallery.matcher(engine, {memory.data() + workspace, scratch});
  }

  Decision verify(std::string_view key, const Face& face, Rate rate) {
    return decide([&](const Matcher& matcher) { return matcher.verify(key, face, rate); });
  }

  Decision identify(const Face& face, Rate rate) {
    return decide([&](const Matcher& matcher) { return matcher.identify(face, rate); });
  }

  // Gives the attempt one frame.
  Decision add(Attempt& attempt, const Face& face) {
    Attempt after = attempt;
    const Status status = match([&](const Matcher& matcher) {
      after = attempt;
      static_cast<void>(after.add(matcher, face));
      return Status::Ok;
    });
    if (status != Status::Ok) return attempt.add(Matcher(status), face);
    attempt = after;
    return attempt.decision();
  }

  // Calls visit(Gallery&) once, while no one can change the gallery. It must not write.
  template <class Visitor>
  Status hold(Visitor visit) {
    return locked(false, [&] {
      if (!fresh()) PMLT_TRY(load(0));
      return visit(gallery_);
    });
  }

  // Calls visit(Gallery&) to make one change. If the index proves too small, it calls it again with
  // a larger one. A good guess at the number of new `pictures` saves that.
  template <class Visitor>
  Status change(Visitor visit, size_t pictures = 1) {
    return locked(true, [&] {
      Status status = Status::IndexFull;
      for (bool again = false; status == Status::IndexFull; again = true) {
        if (again && !enlarge()) break;
        if (again || !fresh() || gallery_.pictures() + pictures > options_.capacity.pictures) {
          PMLT_TRY(load(pictures));
        }
        loaded_ = false;  // in case a callback throws
        ++revision_;
        status = visit(gallery_);
        loaded_ = backing_.stamp(stamp_) == Status::Ok;
      }
      return status;
    });
  }

  // Differs whenever the contents may. Valid inside the calls above.
  uint64_t revision() const { return revision_; }

 private:
  template <class Decide>
  Decision decide(Decide make) {
    Decision decision;
    const Status status = match([&](const Matcher& matcher) {
      decision = make(matcher);
      return Status::Ok;
    });
    return status == Status::Ok ? decision : make(Matcher(status));
  }

  template <class Work>
  Status locked(bool exclusive, Work work) {
    const std::lock_guard turn(turn_);
    const std::lock_guard alone(mutex_);
    PMLT_TRY(backing_.lock(exclusive));
    const auto unlock = [](Backing* backing) { backing->unlock(); };
    const std::unique_ptr<Backing, decltype(unlock)> held(&backing_, unlock);
    const Status status = work();
    const int error = status == Status::StorageFailed ? backing_.error() : 0;
    return error == ENOSPC || error == EDQUOT || error == EFBIG ? Status::StoreFull : status;
  }

  bool fresh() const {
    uint64_t now = 0;
    return loaded_ && gallery_.state() == Status::Ok && backing_.stamp(now) == Status::Ok &&
           now == stamp_;
  }

  bool enlarge() {
    if (least_ == records::Index::kLargest) return false;
    least_ = std::min(4 * options_.capacity.pictures, records::Index::kLargest);
    return true;
  }

  // Page faults are otherwise a large part of opening a large gallery.
  static void prefer_large_pages([[maybe_unused]] MutableBytes memory) {
#ifdef MADV_HUGEPAGE
    constexpr size_t kPage = 2 << 20;
    const size_t skipped = (0 - reinterpret_cast<uintptr_t>(memory.data)) % kPage;
    if (memory.size > 8 * kPage)
      ::madvise(memory.data + skipped, memory.size - skipped, MADV_HUGEPAGE);
#endif
  }

  Status load(size_t more, bool create = false) {
    loaded_ = false;
    ++revision_;
    workspace_.resize(model_.workspace_bytes());
    PMLT_TRY(engine_.open(model_, {workspace_.data(), workspace_.size()}));
    Storage storage;
    PMLT_TRY(backing_.stamp(stamp_));
    PMLT_TRY(backing_.storage(storage));
    records::Contents contents;
    if (!create) PMLT_TRY(records::Ledger::read_contents(storage, contents));
    const size_t picture_bytes =
        sizeof(records::Head) + (contents.has(records::kMap) ? model_.map_bytes() : 0);
    Status status = Status::IndexFull;
    do {
      // Room to double. Memory that is never touched costs nothing.
      const auto count = static_cast<uint32_t>(std::clamp<uint64_t>(
          2 * (storage.size / picture_bytes + more), least_, records::Index::kLargest));
      options_.capacity = {count, count};
      const size_t size = Gallery::memory_bytes(options_.capacity, model_.template_bytes(),
                                                storage.size + count * uint64_t{picture_bytes}) +
                          kCropBytes + storage.size / 256;
      memory_.reset(new uint8_t[size]);
      prefer_large_pages({memory_.get(), size});
      status = create ? gallery_.create(engine_, storage, {memory_.get(), size}, options_)
                      : gallery_.open(engine_, storage, {memory_.get(), size}, options_);
    } while (status == Status::IndexFull && enlarge());
    PMLT_TRY(status);
    if (!model_checked_) {
      PMLT_TRY(create ? backing_.seal_model(options_.sealer)
                      : backing_.check_model(options_.sealer));
    }
    model_checked_ = true;
    loaded_ = backing_.stamp(stamp_) == Status::Ok;
    return status;
  }

  Backing& backing_;
  const Model& model_;
  GalleryOptions options_;
  std::mutex turn_;  // held by a waiting writer, so that readers cannot starve it
  std::shared_mutex mutex_;
  std::vector<uint8_t> workspace_;
  std::unique_ptr<uint8_t[]> memory_;
  Engine engine_;
  Gallery gallery_;
  uint64_t stamp_ = 0;
  uint64_t revision_ = 0;
  uint32_t least_ = 256;  // pictures that the index has room for
  bool loaded_ = false;
  bool model_checked_ = false;
};

}  // namespace pmlt::posix
