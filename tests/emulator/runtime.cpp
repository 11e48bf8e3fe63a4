// Runs a compiled kernel on the CPU: a block at a time, each of its threads a fiber.
// A fiber runs until it reaches a barrier or a warp primitive, and there waits for the others.
#include <ucontext.h>

#include <cmath>
#include <cstdint>
#include <unordered_map>
#include <vector>

namespace {

constexpr int WARP = 32, MOST_THREADS = 1024, STACK = (64 << 10) + 64, MANY = -1;

// In the order of the names in launch.py and build.py.
enum Fault { NONE, RACE, OUT_OF_BOUNDS, UNSET_SHARED, DIVERGENT_BARRIER, DIVERGENT_WARP, MASK };
enum Access { READ, WRITE, ATOMIC };
enum Wait { BARRIER, SYNC_WARP, SHUFFLE, BALLOT, MATCH, FINISHED };

struct Fiber {
  void* resume_at[5];
  Wait wait;
  int site, source;
  int64_t value, answer;
};

// Who touched an address, and how many barriers had been passed by then.
struct Touch {
  bool seen = false;
  int64_t block, barriers, warp_syncs;
  int warp, thread;
};

struct Span {
  uint64_t start, stop, shared;
};

alignas(64) char stacks[MOST_THREADS][STACK];
Fiber fibers[MOST_THREADS];
void* scheduler[5];
int fibers_started, thread;
int32_t registers[4][3];  // threadIdx, blockDim, blockIdx and gridDim
int64_t block, barriers, warp_syncs[MOST_THREADS / WARP];
void (*kernel)(void**);
void** parameters;
Fault fault;
std::vector<Span> spans;
struct History {
  Touch by[3];
};
std::unordered_map<uint64_t, History> shared_history, global_history;

[[gnu::noipa]] void jump(void** to) { __builtin_longjmp(to, 1); }

[[gnu::noipa]] void switch_to(void** to, void** from) {
  if (!__builtin_setjmp(from)) jump(to);
}

void wait_for(Wait wait, int site) {
  fibers[thread].wait = wait;
  fibers[thread].site = site;
  switch_to(scheduler, fibers[thread].resume_at);
}

void fail(Fault found) {
  fault = found;
  jump(scheduler);
}

void live() {
  for (;;) {
    wait_for(FINISHED, 0);
    kernel(parameters);
  }
}

// Only a fiber's start needs ucontext, whose every switch is a system call.
[[gnu::noipa]] void start_fiber() {
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack = {stacks[thread], 0, STACK};
  makecontext(&context, live, 0);
  if (!__builtin_setjmp(scheduler)) setcontext(&context);
}

bool wait_together(const Fiber* first, int count) {
  for (int i = 1; i < count; i++)
    if (first[i].wait != first->wait || first[i].site != first->site) return false;
  return true;
}

void exchange(Fiber* lanes) {
  auto lanes_with = [&](int64_t value) {
    int64_t mask = 0;
    for (int i = 0; i < WARP; i++) mask |= int64_t(lanes[i].value == value) << i;
    return mask;
  };
  int64_t votes = lanes->wait == BALLOT ? lanes_with(1) : 0;
  for (Fiber* lane = lanes; lane < lanes + WARP; lane++)
    lane->answer = lane->wait == SHUFFLE ? lanes[lane->source & (WARP - 1)].value
                   : lane->wait == MATCH ? lanes_with(lane->value)
                                         : votes;
}

// Until the warp finishes or reaches a barrier. Odd turns run backwards, to vary the order.
void run_warp(int warp) {
  Fiber* lanes = fibers + warp * WARP;
  for (int64_t turn = barriers + block;; turn++) {
    for (int i = 0; i < WARP && !fault; i++) {
      registers[0][0] = thread = warp * WARP + (turn & 1 ? WARP - 1 - i : i);
      switch_to(fibers[thread].resume_at, scheduler);
    }
    if (fault) return;
    if (!wait_together(lanes, WARP)) {
      fault = DIVERGENT_WARP;
      for (int i = 0; i < WARP; i++)
        if (lanes[i].wait == BARRIER) fault = DIVERGENT_BARRIER;
      return;
    }
    if (lanes->wait == BARRIER || lanes->wait == FINISHED) return;
    // Of the warp's primitives, only syncwarp orders memory.
    if (lanes->wait == SYNC_WARP) warp_syncs[warp]++;
    else exchange(lanes);
  }
}

void run_block(int threads) {
  if (!shared_history.empty()) shared_history.clear();
  do {
    int warps = threads / WARP;
    for (int i = 0; i < warps && !fault; i++) run_warp(barriers & 1 ? warps - 1 - i : i);
    if (!fault && !wait_together(fibers, threads)) fault = DIVERGENT_BARRIER;
    barriers++;
  } while (!fault && fibers->wait == BARRIER);
}

bool happened_before(const Touch& then, const Touch& now) {
  if (!then.seen) return true;
  if (then.block != now.block) return false;
  if (then.barriers < now.barriers || then.thread == now.thread) return true;
  return then.warp == now.warp && then.warp_syncs < now.warp_syncs;
}

}  // namespace

extern "C" {

int64_t emulator_accesses, emulator_float64_operations;

int32_t emulator_register(int which, int axis) { return registers[which][axis]; }

void emulator_barrier(int site) { wait_for(BARRIER, site); }

int32_t emulator_warp(int site, Wait wait, int32_t mask, int64_t value, int32_t source) {
  if (mask != -1) fail(MASK);
  Fiber& own = fibers[thread];
  own.value = value;
  own.source = source;
  wait_for(wait, site);
  return own.answer;
}

// Called before each load, store and atomic, if the checks are on.
void emulator_access(uint64_t address, Access access) {
  if (address - uint64_t(stacks[thread]) < STACK) return;
  emulator_accesses++;
  const Span* span = nullptr;
  for (const Span& each : spans)
    if (each.start <= address && address < each.stop) span = &each;
  if (!span) fail(OUT_OF_BOUNDS);

  Touch* by = (span->shared ? shared_history : global_history)[address].by;
  if (span->shared && access != WRITE && !by[WRITE].seen) fail(UNSET_SHARED);
  Touch now{true, block, barriers, warp_syncs[thread / WARP], thread / WARP, thread};
  for (Access other : {READ, WRITE, ATOMIC})
    if ((other != access || access == WRITE) && !happened_before(by[other], now)) fail(RACE);
  if (!happened_before(by[access], now)) {  // reads, or atomics, side by side: remember them all
    now.thread = MANY;
    if (by[access].warp != now.warp) now.warp = MANY;
    if (by[access].block != now.block) now.block = MANY;
  }
  by[access] = now;
}

// As cuLaunchKernel does, it takes a pointer to each of the kernel's parameters.
Fault emulator_launch(void (*entry)(void**), void** given, const int32_t* grid, int threads,
                      const Span* allowed, int span_count) {
  kernel = entry;
  parameters = given;
  spans.assign(allowed, allowed + span_count);
  fault = NONE;
  for (thread = fibers_started; thread < threads; fibers_started = ++thread) start_fiber();
  for (int axis = 0; axis < 3; axis++) {
    registers[1][axis] = axis ? 1 : threads;
    registers[3][axis] = grid[axis];
  }
  for (block = 0; block < int64_t(grid[0]) * grid[1] * grid[2] && !fault; block++) {
    registers[2][0] = block % grid[0];
    registers[2][1] = block / grid[0] % grid[1];
    registers[2][2] = block / grid[0] / grid[1];
    run_block(threads);
  }
  if (fault) fibers_started = 0;  // they stopped in mid-kernel
  global_history = decltype(global_history)();
  return fault;
}

// What the kernels use of NVIDIA's maths library.
double __nv_log(double x) { return std::log(x); }
double __nv_log1p(double x) { return std::log1p(x); }
double __nv_sqrt(double x) { return std::sqrt(x); }
double __nv_fabs(double x) { return std::fabs(x); }
double __nv_pow(double x, double y) { return std::pow(x, y); }
double __nv_copysign(double x, double y) { return std::copysign(x, y); }
double __nv_fmin(double x, double y) { return std::fmin(x, y); }
double __nv_fmax(double x, double y) { return std::fmax(x, y); }
int32_t __nv_isnand(double x) { return std::isnan(x); }
int32_t __nv_ffsll(int64_t x) { return __builtin_ffsll(x); }

}  // extern "C"
