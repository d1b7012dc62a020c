// One thread fetches, and eight warps multiply. Needs sm_90a.
//
// C = A x B^T, where A is (M, K), B is (N, K) and C is (M, N). On Hopper one thread can ask the TMA unit for a
// whole tile, swizzled and with zeros past the edges, and a "warpgroup" of four warps can multiply tiles straight
// from shared memory. Neither waits for the work to be done. So warps take roles: a producer keeps a ring of
// stages full, and consumers empty it. A block stays for tile after tile, and the ring refills while it writes.
//
// A and B arrive as tensor maps. TMA needs rows that start on 16-byte boundaries, and K > 0: see align_rows.cu.
#include "hopper.cuh"

#ifndef TILE_COLS
#define TILE_COLS 256  // or 128 or 64, which make more blocks for a small matmul
#endif

constexpr int ROWS = 128, COLS = TILE_COLS;  // a block's tile of C
constexpr int DEPTH = 128;                   // how far along K a stage goes: one line of the swizzle
constexpr int CONSUMERS = ROWS / 16;         // warps, each with 16 rows of the tile
constexpr int STRIPS = COLS / STRIP_COLS;    // side by side
constexpr int THREADS = 32 * CONSUMERS + 128;  // one more warpgroup, of which one thread produces

struct Stage {
    int8_t a[ROWS][DEPTH], b[COLS][DEPTH];
};
constexpr int STAGES = 192 * 1024 / sizeof(Stage);
struct Shared {
    Stage stages[STAGES];
    Patch patches[CONSUMERS];
    Barrier full[STAGES], empty[STAGES];
};

// Both roles count their turns round the ring. Turn t uses stage t % STAGES, in phase t / STAGES of its barriers.
__device__ void produce(Shared& shared, const TensorMap& a, const TensorMap& b, int tiles, int M, int N, int K) {
    unsigned turn = 0;
    for (int tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
        auto [row0, col0] = corner_of(tile, ROWS, COLS, M, N);
        for (int k0 = 0; k0 < K; k0 += DEPTH, ++turn) {
            int now = turn % STAGES;
            shared.empty[now].wait(turn / STAGES - 1);  // every consumer has finished with what was here
            shared.full[now].arrive_and_expect(sizeof(Stage));
            copy_tile(shared.stages[now].a, a, row0, k0, shared.full[now]);
            copy_tile(shared.stages[now].b, b, col0, k0, shared.full[now]);
        }
    }
}

template <typename Out, typename Finish>
__device__ void consume(Shared& shared, int warp, Out* c, int tiles, int M, int N, int K, Finish finish) {
    auto release = [&](unsigned turn) {
        if (threadIdx.x % 32 == 0) shared.empty[turn % STAGES].arrive();
    };
    int sums[2][COLS / 8][2] = {};
    unsigned turn = 0;
    for (int tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
        auto [row0, col0] = corner_of(tile, ROWS, COLS, M, N);
        row0 += 16 * warp;
        float rows[2] = {strip_row(finish, row0), strip_row(finish, row0 + 8)};  // asked for long before their use
        float4 columns[STRIPS];
        for (int j = 0; j < STRIPS; ++j) columns[j] = strip_columns(finish, col0 + j * STRIP_COLS);

        for (int k0 = 0; k0 < K; k0 += DEPTH, ++turn) {
            const Stage& stage = shared.stages[turn % STAGES];
            shared.full[turn % STAGES].wait(turn / STAGES);  // both tiles have landed
            wgmma_begin();
#pragma unroll
            for (int k = 0; k < DEPTH; k += 32)
                wgmma<COLS>(sums, &stage.a[warp / 4 * 64][k], &stage.b[0][k], k0 + k > 0);
            wgmma_commit();
            wgmma_wait<1>();  // this turn's MMAs run on, but the last turn's are done
            if (k0 > 0) release(turn - 1);
        }
        wgmma_finish(sums);
        release(turn - 1);

#pragma unroll
        for (int j = 0; j < STRIPS; ++j)
#pragma unroll
            for (int i = 0; i < 2; ++i)
                write_strip(&sums[i][8 * j], shared.patches[warp], c, M, N, row0 + 8 * i, col0 + j * STRIP_COLS, finish,
                            rows[i], columns[j]);
    }
}

template <typename Out, typename Finish>
__device__ void product(const TensorMap& a, const TensorMap& b, Out* c, int M, int N, int K, Finish finish) {
    extern __shared__ __align__(1024) int4 memory[];  // the swizzle repeats every 1,024 bytes
    Shared& shared = *reinterpret_cast<Shared*>(memory);
    if (threadIdx.x < STAGES) shared.full[threadIdx.x].init(1), shared.empty[threadIdx.x].init(CONSUMERS);
    __syncthreads();  // the barriers exist before anyone uses them

    int warp = __shfl_sync(~0u, threadIdx.x / 32, 0);  // the shuffle shows the compiler that all lanes agree
    int tiles = tiles_across(ROWS, M) * tiles_across(COLS, N);
    if (warp < CONSUMERS) {
        raise_registers<232>();  // every thread starts with 168
        consume(shared, warp, c, tiles, M, N, K, finish);
    } else {
        lower_registers<40>();
        if (threadIdx.x == 32 * CONSUMERS) produce(shared, a, b, tiles, M, N, K);
    }
}

template <typename Out>  // int for the exact sums, int8_t to requantize them
__global__ void __launch_bounds__(THREADS, 1)
gemm(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b, Out* c, int M, int N, int K,
     float scale) {
    product(a, b, c, M, N, K, Requantize{scale});
}

template <typename Out>  // float, half or __nv_bfloat16
__global__ void __launch_bounds__(THREADS, 1)
linear(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b, Out* c, int M, int N, int K,
       const float* row_scale, const float* col_scale, const float* bias) {
    product(a, b, c, M, N, K, Dequantize{row_scale, col_scale, bias, M, N});
}
