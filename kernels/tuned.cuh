// What the kernels from 12 on share: the order of the tiles, loads with their checks taken out of the main
// loop, and the two ways in which a sum becomes an output.
#pragma once
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "common.cuh"

constexpr int CHUNK = 16;  // bytes in the widest load

struct Corner {
    int row, col;
};

// Where tile number `tile` of C starts. The numbers run down a band of 8 tiles before they move right, so the
// blocks that run together cover a squarish part of C, and find each other's rows of A and B in the L2 cache.
__device__ inline Corner corner_of(int tile, int tile_rows, int tile_cols, int M, int N, int band = 8) {
    int down = tiles_across(tile_rows, M), across = tiles_across(tile_cols, N);
    int top = tile / (band * across) * band, height = min(band, down - top), within = tile - top * across;
    return {(top + within % height) * tile_rows, within / height * tile_cols};
}

// Whether every row of A and B is made of whole, aligned chunks. A kernel asks once, not at every load.
__device__ inline bool has_aligned_rows(const int8_t* a, const int8_t* b, int K) {
    return K > 0 && K % CHUNK == 0 && is_aligned(a, CHUNK) && is_aligned(b, CHUNK);
}

// The chunk that starts at row[k], with zeros from row[K] on.
template <bool ALIGNED>
__device__ inline int4 load_chunk(const int8_t* row, int k, int K) {
    if (ALIGNED) return k < K ? __ldg(reinterpret_cast<const int4*>(row + k)) : make_int4(0, 0, 0, 0);
    unsigned long long low = 0, high = 0;  // byte by byte, in a loop that is kept rolled to spare registers
#pragma unroll 1
    for (int i = min(CHUNK, K - k) - 1; i >= 0; --i) {
        high = high << 8 | low >> 56;
        low = low << 8 | (row[k + i] & 0xff);
    }
    return make_int4(low, low >> 32, high, high >> 32);
}

// One thread's share in copying tiles of HEIGHT rows by WIDTH bytes: the chunk at byte x of rows y, y + STRIDE...
template <int HEIGHT, int WIDTH, int BLOCK_THREADS>
struct Share {
    static constexpr int ACROSS = WIDTH / CHUNK, STRIDE = BLOCK_THREADS / ACROSS, CHUNKS = HEIGHT / STRIDE;
    static_assert(HEIGHT % STRIDE == 0, "every thread copies the same number of chunks");
    int y = threadIdx.x / ACROSS, x = threadIdx.x % ACROSS * CHUNK;
    const int8_t* rows[CHUNKS];
    int4 fetched[CHUNKS];

    // Past the matrix's last row, that row is read again. It spoils only sums that are never written.
    __device__ Share(const int8_t* matrix, int row_count, int K, int row0) {
        for (int i = 0; i < CHUNKS; ++i) rows[i] = matrix + offset(min(row0 + y + i * STRIDE, row_count - 1), 0, K);
    }

    template <bool ALIGNED>
    __device__ void fetch(int k0, int K) {
#pragma unroll
        for (int i = 0; i < CHUNKS; ++i) fetched[i] = load_chunk<ALIGNED>(rows[i], k0 + x, K);
    }
};

// Two neighbours, which one instruction can move.
template <typename T>
struct alignas(2 * sizeof(T)) Pair {
    T first, second;
};

// A "finish" turns two neighbouring sums into outputs, given what it has looked up about their row and their
// columns. This one serves `gemm`, and needs to know nothing about either.
struct Requantize {
    float scale;

    __device__ float row(int) const { return 0; }
    __device__ float4 columns(int) const { return {}; }
    __device__ void operator()(Pair<int>& out, int first, int second, float, float4) const { out = {first, second}; }

    // The same result as `requantize`, but one instruction saturates both values and packs them.
    __device__ void operator()(Pair<int8_t>& out, int first, int second, float, float4) const {
        unsigned packed;
        asm("cvt.pack.sat.s8.s32.b32 %0, %1, %2, 0;"
            : "=r"(packed)
            : "r"(__float2int_rn(float(second) * scale)), "r"(__float2int_rn(float(first) * scale)));
        reinterpret_cast<unsigned short&>(out) = packed;
    }
};

// And this one serves `linear`: sum * row_scale[row] * col_scale[col] + bias[col]. The bias may be null.
struct Dequantize {
    const float *row_scale, *col_scale, *bias;
    int M, N;

    // Past an edge, the last row or column stands in. Those outputs are never written.
    __device__ float row(int row) const { return __ldg(row_scale + min(row, M - 1)); }
    __device__ float4 columns(int col) const {
        int i = min(col, N - 1), j = min(col + 1, N - 1);
        return {__ldg(col_scale + i), __ldg(col_scale + j), bias ? __ldg(bias + i) : 0, bias ? __ldg(bias + j) : 0};
    }

    template <typename Out>
    __device__ void operator()(Pair<Out>& out, int first, int second, float row, float4 columns) const {
        out = {Out(float(first) * row * columns.x + columns.z), Out(float(second) * row * columns.y + columns.w)};
    }
};

// Finish the two sums from (row, col) on, and write those that lie inside C.
template <typename Out, typename Finish>
__device__ inline void write_pair(int first, int second, Out* c, int M, int N, int row, int col, Finish finish) {
    if (row >= M || col >= N) return;
    Pair<Out> pair;
    finish(pair, first, second, finish.row(row), finish.columns(col));
    Out* place = c + offset(row, col, N);
    if (N % 2 == 0 && is_aligned(c, sizeof pair)) {
        *reinterpret_cast<Pair<Out>*>(place) = pair;
    } else {
        place[0] = pair.first;
        if (col + 1 < N) place[1] = pair.second;
    }
}
