# shellcheck shell=bash
# A CUDA toolkit, and a Kokkos for it, in the cache.

source "$(dirname "${BASH_SOURCE[0]}")/kokkos.sh"

# prepare_cuda VERSION ARCHITECTURE, as in "12.1 80". It sets cuda_flags, the CMake arguments for
# Kokkos and for Talweg alike.
prepare_cuda() {
  local toolkit=$cache/cuda-$1
  conda_environment "$toolkit" "cuda-version=$1" cuda-nvcc-impl cuda-nvcc-tools cuda-cudart-dev \
    cuda-cudart-static cuda-driver-dev cuda-cccl libcublas-dev libcusolver-dev
  export CUDA_ROOT=$toolkit

  # CUDA 12 dropped the wrapper's default architecture, sm_35.
  fetch_kokkos_source
  local wrapper=$toolkit/bin/nvcc_wrapper
  sed "s/^default_arch=.*/default_arch=sm_$2/" "$kokkos_source/kokkos/bin/nvcc_wrapper" >"$wrapper"
  chmod +x "$wrapper"

  # The macro hides Kokkos 3.4's half type, which does not compile with CUDA 12.
  cuda_flags=(-DCMAKE_CXX_COMPILER="$wrapper" -DCMAKE_CXX_FLAGS=-DKOKKOS_CUDA_HALF_HPP_
    -DCUDAToolkit_ROOT="$toolkit" -DCUDA_TOOLKIT_ROOT_DIR="$toolkit/targets/$(uname -m)-linux")
}

kokkos_cuda_flags=(-DKokkos_ENABLE_CUDA=ON -DKokkos_ENABLE_CUDA_LAMBDA=ON -DKokkos_ARCH_AMPERE80=ON)

# build_cuda_kokkos PREFIX builds Kokkos and Kokkos Kernels for sm_80.
build_cuda_kokkos() {
  build_kokkos "$1" "${cuda_flags[@]}" "${kokkos_cuda_flags[@]}" \
    -DKokkosKernels_ENABLE_TPL_CUBLAS=ON -DKokkosKernels_ENABLE_TPL_CUSPARSE=OFF
}

# build_kokkos_for_gpu PREFIX VERSION ARCHITECTURE builds a static Kokkos alone, from a copy of its
# source that is brought up to date with that CUDA and that GPU.
build_kokkos_for_gpu() {
  local prefix=$1 copy=$1-source
  [ ! -f "$prefix/complete" ] || return 0
  say "building Kokkos into $prefix"
  rm -rf "$prefix" "$copy"
  cp -r "$kokkos_source/kokkos" "$copy"
  # Kokkos 3.4 knows nothing newer than sm_86, and stops on a GPU that it was not compiled for.
  sed -i "s/sm_80/sm_$3/" "$copy/cmake/kokkos_arch.cmake"
  if [ "${2%%.*}" -ge 13 ]; then
    # These two calls have gained arguments.
    sed -i 's/&pred_cuda_node, &cuda_node,/& nullptr,/' "$copy/core/src/Cuda/Kokkos_Cuda_Graph_Impl.hpp"
    sed -i '/cudaMemPrefetchAsync/s/space.cuda_device(),/(cudaMemLocation{cudaMemLocationTypeDevice, space.cuda_device()}), 0,/' \
      "$copy/core/src/Cuda/Kokkos_CudaSpace.cpp"
  fi
  quietly "$cache/logs/kokkos.log" install_cmake_project "$copy" "$prefix" -DBUILD_SHARED_LIBS=OFF \
    -DKokkos_ENABLE_SERIAL=ON "${cuda_flags[@]}" "${kokkos_cuda_flags[@]}"
  rm -rf "$copy"
  touch "$prefix/complete"
}
