#include "providers/cpu/thread_pool.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "common/arithmetic.h"
#include "common/error.h"

namespace spokert::cpu {
namespace {

constexpr int64_t kOperationsPerChunk = 1 << 15;
constexpr int64_t kChunksPerThread = 32;
constexpr int kMostThreads = 4096;
// Waking a thread takes longer than many a node does, so a worker polls this long before it sleeps.
constexpr std::chrono::microseconds kPatience{500};

int usable_cpus() {
  cpu_set_t cpus;
  if (sched_getaffinity(0, sizeof cpus, &cpus) == 0) return CPU_COUNT(&cpus);
  return std::max<int>(std::thread::hardware_concurrency(), 1);
}

// Polls for about as long as a chunk takes. If that fails, it offers the CPU to a thread that has
// work. Offering it sooner would lose it for a whole time slice whenever the machine is busy.
template <typename Condition>
bool poll(const Condition& holds) {
  constexpr std::chrono::microseconds kPolling{100};
  if (holds()) return true;
  const auto deadline = std::chrono::steady_clock::now() + kPolling;
  do {
    for (int i = 0; i < 64; ++i) {
      if (holds()) return true;
#ifdef __x86_64__
      __builtin_ia32_pause();
#endif
    }
  } while (std::chrono::steady_clock::now() < deadline);
  sched_yield();
  return false;
}

}  // namespace

// Each thread starts on its own share of a job, so that from one node to the next it finds its data
// in its own cache. Then it helps with the others' shares.
class ThreadPool::Workers {
 public:
  explicit Workers(int threads) : shares_(threads) {}

  ~Workers() {
    stopping_ = true;
    announce();
    for (std::thread& thread : threads_) thread.join();
  }

  void add_thread() {
    threads_.emplace_back([this, index = threads_.size() + 1] { serve(index); });
  }

  // Returns false, having done nothing, if a job is under way.
  bool try_run(int64_t count, int64_t chunk, const Body& body) {
    if (in_use_.exchange(true)) return false;
    chunk_ = chunk;
    const int64_t each = divide_up(count, shares_.size());
    int64_t begin = 0;
    for (Share& share : shares_) {
      share.next = begin;
      share.end = begin = std::min(begin + each, count);
    }
    body_ = &body;
    announce();
    work(body, 0);
    body_ = nullptr;
    while (!poll([this] { return working_ == 0; })) continue;
    const std::exception_ptr failure = std::exchange(failure_, nullptr);
    in_use_ = false;
    if (failure) std::rethrow_exception(failure);
    return true;
  }

 private:
  struct alignas(64) Share {
    std::atomic<int64_t> next;
    int64_t end;
  };

  void announce() {
    ++announcements_;
    if (sleeping_ == 0) return;
    const std::lock_guard lock(mutex_);
    wake_.notify_all();
  }

  void await_news(uint64_t seen) {
    const auto has_news = [&] { return announcements_ != seen; };
    const auto deadline = std::chrono::steady_clock::now() + kPatience;
    while (std::chrono::steady_clock::now() < deadline) {
      if (poll(has_news)) return;
    }
    std::unique_lock lock(mutex_);
    ++sleeping_;
    wake_.wait(lock, has_news);
    --sleeping_;
  }

  void serve(size_t index) {
    for (uint64_t seen = 0;;) {
      await_news(seen);
      seen = announcements_;
      if (stopping_) return;
      // Counted first: a job that is still open now cannot end without this thread.
      ++working_;
      if (const Body* body = body_) work(*body, index);
      --working_;
    }
  }

  void work(const Body& body, size_t own) {
    try {
      for (size_t i = 0; i < shares_.size(); ++i) {
        Share& share = shares_[(own + i) % shares_.size()];
        for (int64_t begin; (begin = share.next.fetch_add(chunk_)) < share.end;) {
          body(begin, std::min(begin + chunk_, share.end));
        }
      }
    } catch (...) {
      const std::lock_guard lock(mutex_);
      failure_ = std::current_exception();
    }
  }

  std::vector<Share> shares_;
  int64_t chunk_ = 0;
  std::atomic<const Body*> body_ = nullptr;
  std::exception_ptr failure_;

  std::atomic<uint64_t> announcements_ = 0;
  std::atomic<int> working_ = 0, sleeping_ = 0;
  std::atomic<bool> in_use_ = false, stopping_ = false;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<std::thread> threads_;
};

ThreadPool::ThreadPool(int threads) : size_(threads ? threads : usable_cpus()), owner_(getpid()) {
  if (size_ > kMostThreads) refuse("it can use at most ", kMostThreads, " threads, not ", size_);
  if (size_ > 1) workers_ = std::make_unique<Workers>(size_);
  for (int i = 1; i < size_; ++i) workers_->add_thread();
}

ThreadPool::~ThreadPool() {
  // In a forked child, joining the workers would wait for ever.
  if (getpid() != owner_) static_cast<void>(workers_.release());
}

void ThreadPool::for_ranges(int64_t count, int64_t cost, Body body) {
  if (count == 0) return;
  const int64_t chunk = std::max({kOperationsPerChunk / std::max<int64_t>(cost, 1),
                                  count / (size_ * kChunksPerThread), int64_t{1}});
  const bool worth_sharing = workers_ && count > chunk && getpid() == owner_;
  if (!worth_sharing || !workers_->try_run(count, chunk, body)) body(0, count);
}

}  // namespace spokert::cpu
