// 15_wgmma.cu's ring of stages, for kernels that start before the one ahead of them has ended. Needs sm_90a.
//
// Between two kernels a card idles for a moment, and the second then has to set itself up. With a
// "programmatic dependent launch" it does that while the first finishes, and waits only before it reads global memory.
// The file that includes this one defines ROWS, COLS and STAGES.
#pragma once
#include "hopper.cuh"

constexpr int DEPTH = 128;                           // how far along K a stage goes: one line of the swizzle
constexpr int CONSUMERS = ROWS / 16;                 // warps, each with 16 rows of the tile
constexpr int PRODUCER = 32 * CONSUMERS;             // the thread after theirs
constexpr int PIECE = COLS > 256 ? COLS / 2 : COLS;  // TMA copies at most 256 rows at once
constexpr size_t MOST_OF_L2 = 40'000'000;            // bytes, of an H100's 50 MB

// True in one lane of the warp. Unlike a test of threadIdx, it tells the compiler that there is only one.
__device__ inline bool is_elected() {
    int elected;
    asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 1, 0, p; }" : "=r"(elected));
    return elected;
}

// Until the kernels ahead have ended and their writes can be seen. After an ordinary launch they already have.
__device__ inline void wait_for_kernels_ahead() { asm volatile("griddepcontrol.wait;" ::: "memory"); }
// The next kernel may be launched once every block has said this, or has ended.
__device__ inline void let_next_kernel_start() { asm volatile("griddepcontrol.launch_dependents;"); }

// `copy_tile`, for an operand that may be `streamed`. That one leaves L2 first, to make room for the other.
__device__ inline void copy_tile(void* to, const TensorMap& map, int row, int k, Barrier& landed, bool streamed) {
    if (!streamed) return copy_tile(to, map, row, k, landed);
    unsigned long long policy;
    asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint "
                 "[%0], [%1, {%2, %3}], [%4], %5;"
                 ::"r"(shared_address(to)), "l"(&map), "r"(k), "r"(row), "r"(shared_address(&landed)), "l"(policy)
                 : "memory");
}

// The order of the tiles. If one wave of blocks covers a whole band, its rows of A are never wanted again.
// For a wider C the band is made taller, and its rows stay in L2 while B goes past them.
struct Tiles {
    int M, N;

    __device__ int count() const { return tiles_across(ROWS, M) * tiles_across(COLS, N); }
    __device__ bool is_wide() const { return tiles_across(COLS, N) > gridDim.x / 8; }

    // Its divisions take hundreds of clocks. The empty statement keeps the compiler from putting them off until
    // the result is needed, when nothing would hide them.
    __device__ Corner corner(int tile) const {
        Corner at = corner_of(tile, ROWS, COLS, M, N, is_wide() ? 16 : 8);
        asm volatile("" : "+r"(at.row), "+r"(at.col));
        return at;
    }
};

// Both roles count their turns round the ring. Turn t uses stage t % STAGES, in phase t / STAGES of its barriers.
struct Ring {
    struct Stage {
        int8_t a[ROWS][DEPTH], b[COLS][DEPTH];
    } stages[STAGES];
    Barrier full[STAGES], empty[STAGES];

    // TMA is slow to fill in zeros. So if A has fewer rows than a tile, its map copies only those, and the zeros
    // are written here, once.
    __device__ void set_up(const TensorMap& a, const TensorMap& b, int M) {
        if (threadIdx.x == PRODUCER)
            asm volatile("prefetch.tensormap [%0]; prefetch.tensormap [%1];" ::"l"(&a), "l"(&b) : "memory");
        if (threadIdx.x < STAGES) full[threadIdx.x].init(1), empty[threadIdx.x].init(CONSUMERS);
        if (M < ROWS) {
            for (int i = threadIdx.x; i < (ROWS - M) * DEPTH / CHUNK; i += blockDim.x)
                for (Stage& stage : stages) reinterpret_cast<int4*>(stage.a[M])[i] = {};
            asm volatile("fence.proxy.async.shared::cta;" ::: "memory");  // so that wgmma sees them
        }
        __syncthreads();  // the barriers exist before anyone uses them
    }

    // Called by one whole warp. An operand is streamed only if it could not stay in L2 until the next call anyway.
    __device__ void produce(const TensorMap& a, const TensorMap& b, Tiles tiles, int K) {
        if (!is_elected()) return;
        if (offset(tiles.is_wide() ? tiles.N : tiles.M, 0, K) < MOST_OF_L2) fetch<false, false>(a, b, tiles, K);
        else if (tiles.is_wide()) fetch<false, true>(a, b, tiles, K);
        else fetch<true, false>(a, b, tiles, K);
    }

    template <bool STREAMS_A, bool STREAMS_B>
    __device__ void fetch(const TensorMap& a, const TensorMap& b, Tiles tiles, int K) {
        unsigned turn = 0;
        for (int tile = blockIdx.x; tile < tiles.count(); tile += gridDim.x) {
            auto [row0, col0] = tiles.corner(tile);
            for (int k0 = 0; k0 < K; k0 += DEPTH, ++turn) {
                Stage& stage = stages[turn % STAGES];
                Barrier& landed = full[turn % STAGES];
                empty[turn % STAGES].wait(turn / STAGES - 1);  // every consumer has finished with what was here
                landed.arrive_and_expect((min(tiles.M, ROWS) + COLS) * DEPTH);
                if (k0 == 0) wait_for_kernels_ahead();  // at the last moment
                copy_tile(stage.a, a, row0, k0, landed, STREAMS_A);
                for (int x = 0; x < COLS; x += PIECE) copy_tile(stage.b[x], b, col0 + x, k0, landed, STREAMS_B);
            }
        }
    }

    // One tile's sums. `meanwhile(step)` is called as each step's MMAs run.
    template <typename Meanwhile>
    __device__ void multiply(int (&sums)[2][COLS / 8][2], int warp, int K, unsigned& turn, Meanwhile meanwhile) {
        // With wide tiles there are few stages, so each goes back at once, while the other warpgroup keeps the
        // tensor cores busy. With narrow ones, a step's MMAs are too short to wait for.
        constexpr int LAG = COLS < 256;
        auto release = [&](unsigned done) {
            if (is_elected()) empty[done % STAGES].arrive();
        };
        for (int k0 = 0; k0 < K; k0 += DEPTH, ++turn) {
            const Stage& stage = stages[turn % STAGES];
            full[turn % STAGES].wait(turn / STAGES);  // both tiles have landed
            wgmma_begin();
#pragma unroll
            for (int k = 0; k < DEPTH; k += 32)
                wgmma<COLS>(sums, &stage.a[warp / 4 * 64][k], &stage.b[0][k], k0 + k > 0);
            wgmma_commit();
            meanwhile(k0 / DEPTH);
            wgmma_wait<LAG>();
            if (!LAG || k0 > 0) release(turn - LAG);
        }
        wgmma_finish(sums);
        if (LAG) release(turn - 1);
    }
};
