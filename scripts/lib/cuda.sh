# shellcheck shell=bash
# A CUDA toolkit, and a Kokkos for it, in the cache.

source "$(dirname "${BASH_SOURCE[0]}")/kokkos.sh"

# Kokkos 3.4 does not compile with CUDA 13, so this takes 12.1 from conda-forge. It sets cuda_flags,
# the CMake arguments for Kokkos and for Talweg alike.
prepare_cuda() {
  local toolkit=$cache/cuda-12.1
  if [ ! -f "$toolkit/complete" ]; then
    local conda
    conda=$(command -v micromamba || command -v mamba || command -v conda) ||
      die "installing the CUDA toolkit needs micromamba, mamba or conda"
    say "installing CUDA 12.1 into $toolkit"
    rm -rf "$toolkit"
    quietly "$cache/logs/cuda.log" "$conda" create -y -p "$toolkit" --override-channels \
      -c conda-forge cuda-version=12.1 cuda-nvcc-impl cuda-nvcc-tools cuda-cudart-dev \
      cuda-cudart-static cuda-driver-dev cuda-cccl libcublas-dev libcusolver-dev
    touch "$toolkit/complete"
  fi
  export CUDA_ROOT=$toolkit

  # CUDA 12 dropped the wrapper's default architecture, sm_35.
  fetch_kokkos_source
  local wrapper=$toolkit/bin/nvcc_wrapper
  sed 's/^default_arch=.*/default_arch="sm_80"/' "$kokkos_source/kokkos/bin/nvcc_wrapper" >"$wrapper"
  chmod +x "$wrapper"

  # The macro hides Kokkos 3.4's half type, which does not compile with CUDA 12.
  cuda_flags=(-DCMAKE_CXX_COMPILER="$wrapper" -DCMAKE_CXX_FLAGS=-DKOKKOS_CUDA_HALF_HPP_
    -DCUDAToolkit_ROOT="$toolkit" -DCUDA_TOOLKIT_ROOT_DIR="$toolkit/targets/$(uname -m)-linux")
}

# build_cuda_kokkos PREFIX CMAKE_ARGUMENT...
build_cuda_kokkos() {
  build_kokkos "$1" "${cuda_flags[@]}" -DKokkos_ENABLE_CUDA=ON -DKokkos_ENABLE_CUDA_LAMBDA=ON \
    -DKokkos_ARCH_AMPERE80=ON -DKokkosKernels_ENABLE_TPL_CUBLAS=ON \
    -DKokkosKernels_ENABLE_TPL_CUSPARSE=OFF "${@:2}"
}
