// The two kernels of a file built on ring.cuh. It includes this last, after it has defined THREADS and `product`.
#pragma once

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
