// INT8 for a few rows: stream B past the tensor cores, and split K among the warps.
//
// C = A x B^T, where A is (M, K), B is (N, K) and C is (M, N). With a few rows, tiles of C are too few to occupy
// the card, and each value of B is used once. So this is built as fp16/5_few_rows.cu is. Integer sums are exact in
// any order, so the result has the same bits as every other kernel's. Rows must be whole, aligned chunks.
#include "split_k.cuh"

#ifndef TILE_ROWS
#define TILE_ROWS 32  // or 16
#endif

constexpr int ROWS = TILE_ROWS, COLS = 32;  // a block's tile of C
constexpr int DOWN = ROWS / 8, ACROSS = COLS / 16;
constexpr int WARPS = 8;
constexpr int LOADS = 2;                  // from each row, in a turn
constexpr int DEPTH = 4 * CHUNK * LOADS;  // how far along K a turn goes

// 16 rows of B by 8 of A, over the 64 values of k that four lanes' chunks hold.
__device__ void mma(int (&sums)[4], const Chunk& even, const Chunk& odd, const Chunk& a) {
#if __CUDA_ARCH__ >= 800
    for (int w = 0; w < 4; w += 2)
        asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
            "{%0, %1, %2, %3};"
            : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
            : "r"(even.words[w]), "r"(odd.words[w]), "r"(even.words[w + 1]), "r"(odd.words[w + 1]), "r"(a.words[w]),
              "r"(a.words[w + 1]));
#else
    for (int w = 0; w < 4; ++w)
        for (int i = 0; i < 4; i += 2)
            asm("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
                : "+r"(sums[i]), "+r"(sums[i + 1])
                : "r"((i ? odd : even).words[w]), "r"(a.words[w]));
#endif
}

template <typename Out, typename Finish>
__device__ void product(const int8_t* a, const int8_t* b, Out* c, int M, int N, int K, Finish finish) {
    int warp = threadIdx.x / 32, g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
    int row0 = first_row(ROWS, COLS, N), col0 = first_col(COLS, N);

    int sums[DOWN][ACROSS][4] = {};
#pragma unroll 1
    for (int k0 = warp * DEPTH; k0 < K; k0 += WARPS * DEPTH) {
        Chunk rows[LOADS][DOWN], columns[LOADS][2 * ACROSS];
#pragma unroll
        for (int n = 0; n < LOADS; ++n) {
            int k = k0 + CHUNK * (4 * n + t);
            for (int j = 0; j < 2 * ACROSS; ++j) columns[n][j] = load_chunk(b, N, K, col0 + j / 2 * 16 + 2 * g + j % 2, k);
            for (int i = 0; i < DOWN; ++i) rows[n][i] = load_chunk(a, M, K, row0 + 8 * i + g, k);
        }
#pragma unroll
        for (int n = 0; n < LOADS; ++n)
#pragma unroll
            for (int i = 0; i < DOWN; ++i)
                for (int j = 0; j < ACROSS; ++j) mma(sums[i][j], columns[n][2 * j], columns[n][2 * j + 1], rows[n][i]);
    }
    add_warps<WARPS>(sums, [&](const int (&total)[4], int i, int j) {
        for (int e = 0; e < 2; ++e)
            write_pair(total[e], total[2 + e], c, M, N, row0 + 8 * i + 2 * t + e, col0 + 16 * j + 2 * g, finish);
    });
}

template <typename Out>  // int for the exact sums, int8_t to requantize them
__global__ void __launch_bounds__(32 * WARPS, 1)
gemm(const int8_t* a, const int8_t* b, Out* c, int M, int N, int K, float scale) {
    product(a, b, c, M, N, K, Requantize{scale});
}

template <typename Out>  // float, half or __nv_bfloat16
__global__ void __launch_bounds__(32 * WARPS, 1)
linear(const int8_t* a, const int8_t* b, Out* c, int M, int N, int K, const float* row_scale,
       const float* col_scale, const float* bias) {
    product(a, b, c, M, N, K, Dequantize{row_scale, col_scale, bias, M, N});
}
