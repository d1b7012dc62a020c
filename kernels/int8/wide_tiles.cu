// Choose the tile to fill the last wave, and idle less round each tile. Needs sm_90a.
//
// This is 15_wgmma.cu, scheduled more tightly. A matmul ends when the multiprocessor with the most tiles does, so the
// tile is chosen for each shape, from 64x128 to 128x320. The tensor cores stand idle between two tiles, so 8-bit
// results are only packed then. They stay in registers, and go to C while the next tile is multiplied.
#ifndef TILE_ROWS
#define TILE_ROWS 128
#endif
#ifndef TILE_COLS
#define TILE_COLS 256
#endif

constexpr int ROWS = TILE_ROWS, COLS = TILE_COLS;  // a block's tile of C
constexpr int STAGES = (226 * 1024 - ROWS * 160) / ((ROWS + COLS) * 128);  // as many as fit beside the patches
#include "ring.cuh"

constexpr int STRIPS = COLS / STRIP_COLS;  // side by side
constexpr bool NEEDS_REGISTERS = COLS >= 256;  // which only a whole warpgroup can give up
constexpr int THREADS = PRODUCER + (NEEDS_REGISTERS ? 128 : 32);

struct Shared {
    Ring ring;
    Patch patches[CONSUMERS];
};

// A strip of 8-bit outputs. words[i] has this lane's four codes of its row's chunk i.
struct Codes {
    unsigned words[4];

    __device__ void pack(const int (*sums)[2], Requantize finish) {
        for (int i = 0; i < 4; ++i) {
            Pair<Pair<int8_t>> codes;
            finish(codes.first, sums[2 * i][0], sums[2 * i][1], 0, {});
            finish(codes.second, sums[2 * i + 1][0], sums[2 * i + 1][1], 0, {});
            memcpy(&words[i], &codes, sizeof codes);
        }
    }

    // To aligned rows of C. A row's four lanes swap their codes with shuffles, until each has 16 neighbours.
    __device__ void write(int8_t* c, int M, int N, int row0, int col0) {
        unsigned g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
#pragma unroll
        for (int gap = 1; gap <= 2; gap *= 2)  // a 4x4 transpose: afterwards words[i] is lane i's part of chunk t
#pragma unroll
            for (int i = 0; i < 4; ++i)
                if (!(i & gap)) {
                    unsigned got = __shfl_xor_sync(~0u, t & gap ? words[i] : words[i + gap], gap);
                    words[i] = t & gap ? got : words[i], words[i + gap] = t & gap ? words[i + gap] : got;
                }
        int row = row0 + g, col = col0 + CHUNK * t;
        if (row < M && col < N)
            *reinterpret_cast<uint4*>(c + offset(row, col, N)) =
                make_uint4(__byte_perm(words[0], words[1], 0x5410), __byte_perm(words[2], words[3], 0x5410),
                           __byte_perm(words[0], words[1], 0x7632), __byte_perm(words[2], words[3], 0x7632));
    }
};

// Each step along K writes one pair of strips of the tile before. All at once, the stores would hold up a step.
__device__ void consume_codes(Ring& ring, int warp, int8_t* c, Tiles tiles, int K, Requantize finish) {
    const int M = tiles.M, N = tiles.N;
    int sums[2][COLS / 8][2] = {};
    Codes held[STRIPS][2] = {};
    Corner place = {};  // of the held tile. Left unset, ptxas 13 takes it for the new tile's
    int written = STRIPS;
    auto write_up_to = [&](int end) {
        if (written >= STRIPS) return;
#pragma unroll
        for (int j = 0; j < STRIPS; ++j)
            if (written <= j && j < end)
#pragma unroll
                for (int i = 0; i < 2; ++i) held[j][i].write(c, M, N, place.row + 8 * i, place.col + j * STRIP_COLS);
        written = end;
    };
    unsigned turn = 0;
    for (int tile = blockIdx.x; tile < tiles.count(); tile += gridDim.x) {
        Corner corner = {};
        ring.multiply(sums, warp, K, turn, [&](int step) {
            if (step == 0) corner = tiles.corner(tile);
            else write_up_to(step);
        });
        if (tile + gridDim.x >= tiles.count()) let_next_kernel_start();
        write_up_to(STRIPS);  // what a short K has left over
#pragma unroll
        for (int j = 0; j < STRIPS; ++j)
            for (int i = 0; i < 2; ++i) held[j][i].pack(&sums[i][8 * j], finish);
        place = {corner.row + 16 * warp, corner.col}, written = 0;
    }
    written = 0, write_up_to(STRIPS);
}

// Any other output is written as in 15_wgmma.cu.
template <typename Out, typename Finish>
__device__ void consume(Shared& shared, int warp, Out* c, Tiles tiles, int K, Finish finish) {
    const int M = tiles.M, N = tiles.N;
    if constexpr (sizeof(Out) == 1)
        if (N % CHUNK == 0 && is_aligned(c, CHUNK)) return consume_codes(shared.ring, warp, c, tiles, K, finish);

    int sums[2][COLS / 8][2] = {};
    unsigned turn = 0;
    for (int tile = blockIdx.x; tile < tiles.count(); tile += gridDim.x) {
        auto [row0, col0] = tiles.corner(tile);
        row0 += 16 * warp;
        float rows[2] = {strip_row(finish, row0), strip_row(finish, row0 + 8)};  // asked for long before their use
        float4 columns[STRIPS];
        for (int j = 0; j < STRIPS; ++j) columns[j] = strip_columns(finish, col0 + j * STRIP_COLS);

        shared.ring.multiply(sums, warp, K, turn, [](int) {});
        if (tile + gridDim.x >= tiles.count()) let_next_kernel_start();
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
    shared.ring.set_up(a, b, M);

    int warp = __shfl_sync(~0u, threadIdx.x / 32, 0);  // the shuffle shows the compiler that all lanes agree
    Tiles tiles{M, N};
    if (warp < CONSUMERS) {
        if (NEEDS_REGISTERS) raise_registers<232>();  // every thread starts with 168
        wait_for_kernels_ahead();
        consume(shared, warp, c, tiles, K, finish);
    } else {
        if (NEEDS_REGISTERS) lower_registers<40>();
        if (warp == CONSUMERS) shared.ring.produce(a, b, tiles, K);
    }
}

#include "ring_entries.cuh"  // the kernels `gemm` and `linear`
