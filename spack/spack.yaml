# An environment with Talweg for the host's threads: spack -e spack install
spack:
  repos:
    talweg: $env/spack_repo/talweg
  specs:
    - talweg +openmp +fortran
    # - talweg +cuda cuda_arch=90
    # - talweg +rocm amdgpu_target=gfx90a
    # - talweg +sycl intel_gpu_arch=intel_pvc
  view: true
