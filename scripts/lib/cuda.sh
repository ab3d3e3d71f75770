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

# update_old_kokkos SOURCE VERSION ARCHITECTURE brings Kokkos 3.4 up to date with that CUDA and GPU.
update_old_kokkos() {
  # It knows nothing newer than sm_86, and stops on a GPU that it was not compiled for.
  sed -i "s/sm_80/sm_$3/" "$1/cmake/kokkos_arch.cmake"
  [ "${2%%.*}" -ge 13 ] || return 0
  # These two calls have gained arguments.
  sed -i 's/&pred_cuda_node, &cuda_node,/& nullptr,/' "$1/core/src/Cuda/Kokkos_Cuda_Graph_Impl.hpp"
  sed -i '/cudaMemPrefetchAsync/s/space.cuda_device(),/(cudaMemLocation{cudaMemLocationTypeDevice, space.cuda_device()}), 0,/' \
    "$1/core/src/Cuda/Kokkos_CudaSpace.cpp"
}

# build_kokkos_for_bundle PREFIX VERSION ARCHITECTURE SOURCE builds a static Kokkos alone. An empty
# SOURCE means 3.4. For a newer one, it changes cuda_flags to suit that.
build_kokkos_for_bundle() {
  local prefix=$1 copy=$1-source source=$4 flags=(-DKokkos_ENABLE_OPENMP=ON) name
  if [ -n "$source" ] && [ "$2" != none ]; then
    cuda_flags+=(-DCMAKE_CXX_COMPILER="$source/bin/nvcc_wrapper" -DCMAKE_CXX_FLAGS=)
  fi
  [ ! -f "$prefix/complete" ] || return 0
  say "building Kokkos into $prefix"
  [ -n "$source" ] || fetch_kokkos_source
  rm -rf "$prefix" "$copy"
  mkdir -p "$copy"
  cp -r "${source:-$kokkos_source/kokkos}/." "$copy"
  if [ "$2" != none ] && [ -n "$source" ]; then
    name=$(sed -n "s/^check_cuda_arch(\([A-Z0-9]*\) sm_$3).*/\1/p" "$copy/cmake/kokkos_arch.cmake")
    [ -n "$name" ] || die "the Kokkos in $source does not know sm_$3"
    flags=(-DKokkos_ENABLE_CUDA=ON "-DKokkos_ARCH_$name=ON")
  elif [ "$2" != none ]; then
    update_old_kokkos "$copy" "$2" "$3"
    flags=("${kokkos_cuda_flags[@]}")
  fi
  [ -z "$source" ] || flags+=(-DCMAKE_CXX_STANDARD=20)
  quietly "$cache/logs/kokkos.log" install_cmake_project "$copy" "$prefix" -DBUILD_SHARED_LIBS=OFF \
    -DKokkos_ENABLE_SERIAL=ON "${cuda_flags[@]}" "${flags[@]}"
  rm -rf "$copy"
  touch "$prefix/complete"
}
