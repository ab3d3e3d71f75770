/* Only C can see the address, type and strides of a Fortran array of any rank. */
#include <ISO_Fortran_binding.h>
#include <stddef.h>

#include <talweg/talweg.h>

/* Must match the type `described` in support.F90. */
typedef struct {
  talweg_array array;
  int64_t shape[15];
  int64_t strides[15];
} described;

static int dtype_of(CFI_type_t type) {
  if (type == CFI_type_float) return TALWEG_FLOAT32;
  if (type == CFI_type_double) return TALWEG_FLOAT64;
  if (type == CFI_type_int32_t) return TALWEG_INT32;
  return type == CFI_type_int64_t ? TALWEG_INT64 : -1;
}

/* Describes a Fortran array as a talweg_array. If Talweg cannot take the type or a stride, the
 * call that receives the result reports the error. */
void talweg_fortran_describe(const CFI_cdesc_t* from, int reversed, described* to) {
  const int64_t size = from->elem_len > 0 ? (int64_t)from->elem_len : 1;
  to->array =
      (talweg_array){from->base_addr, dtype_of(from->type), from->rank, to->shape, to->strides};
  for (int k = 0; k < from->rank; ++k) {
    const int axis = reversed ? from->rank - 1 - k : k;
    /* gfortran gives an empty section such as x(5:2) a negative extent. But a last extent of
     * -1 may mark an assumed-size array, so it is kept. */
    const int64_t extent = from->dim[k].extent;
    to->shape[axis] = extent >= 0 || (extent == -1 && k == from->rank - 1) ? extent : 0;
    to->strides[axis] = from->dim[k].sm / size;
    if (from->dim[k].sm % size != 0) to->array.dtype = -1;
  }
}
