// Fold each row in two, so that 32 rows fill wgmma's 64. Needs sm_90a.
//
// With so few rows of A, the time is that of bringing B in, which TMA does best. But wgmma takes 64 rows of A. So the
// tensor maps read each row of A and of B as two rows, half as long, and no byte is moved to do it. Their product D
// has four sums for each of C's. Two pair a first half with a second, and are dropped. The others are the halves of
// a split K: C[i][j] = D[2i][2j] + D[2i + 1][2j + 1]. Each half of a row must be whole, aligned chunks.
constexpr int ROWS = 64, COLS = 64;  // a block's tile of D
constexpr int STAGES = 8;
#include "ring.cuh"

constexpr int THREADS = PRODUCER + 32;
using Shared = Ring;

// A warp's 16 rows of D become 8 of C. Lane 4g + t holds columns 8j + 2t and 8j + 2t + 1 of D's rows g and g + 8.
template <typename Out, typename Finish>
__device__ void unfold(const int (&sums)[2][COLS / 8][2], Out* c, int M, int N, int row0, int col0, Finish finish) {
    int g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
    int totals[COLS / 8];  // column 4j + t of C. An even g takes the upper of its two rows, and an odd g the lower
#pragma unroll
    for (int j = 0; j < COLS / 8; ++j) {
        int mine = g % 2 ? sums[1][j][1] : sums[0][j][0], theirs = g % 2 ? sums[0][j][1] : sums[1][j][0];
        totals[j] = mine + __shfl_xor_sync(~0u, theirs, 4);
    }
#pragma unroll
    for (int j = 0; j < COLS / 8; j += 2) {  // one more swap gives each lane two neighbours
        int got = __shfl_xor_sync(~0u, t % 2 ? totals[j] : totals[j + 1], 1);
        write_pair(t % 2 ? got : totals[j], t % 2 ? totals[j + 1] : got, c, M, N, row0 + g / 2 + g % 2 * 4,
                   col0 + 4 * (j + t % 2) + t / 2 * 2, finish);
    }
}

template <typename Out, typename Finish>
__device__ void product(const TensorMap& a, const TensorMap& b, Out* c, int M, int N, int K, Finish finish) {
    extern __shared__ __align__(1024) int4 memory[];  // the swizzle repeats every 1,024 bytes
    Ring& ring = *reinterpret_cast<Ring*>(memory);
    ring.set_up(a, b, 2 * M);

    int warp = __shfl_sync(~0u, threadIdx.x / 32, 0);  // the shuffle shows the compiler that all lanes agree
    Tiles tiles{2 * M, 2 * N};
    if (warp == CONSUMERS) return ring.produce(a, b, tiles, K / 2);

    wait_for_kernels_ahead();
    int sums[2][COLS / 8][2] = {};
    unsigned turn = 0;
    for (int tile = blockIdx.x; tile < tiles.count(); tile += gridDim.x) {
        auto [row0, col0] = tiles.corner(tile);
        ring.multiply(sums, warp, K / 2, turn, [](int) {});
        if (tile + gridDim.x >= tiles.count()) let_next_kernel_start();
        unfold(sums, c, M, N, row0 / 2 + 8 * warp, col0 / 2, finish);
    }
}

#include "ring_entries.cuh"  // the kernels `gemm` and `linear`
