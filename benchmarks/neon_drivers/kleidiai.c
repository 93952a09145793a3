/* kleidiai TYPE ROWS COLUMNS TERMS: one matrix product with KleidiAI's SME2 kernel for that type.
 *
 * It packs the rows and multiplies. The weights count as packed already. No instruction depends on a value, so
 * every array holds zeros. */
#include <stdlib.h>
#include <string.h>

#include "kai/kai_common.h"
#include "kai/ukernels/matmul/matmul_clamp_f16_f16p_f16p/kai_matmul_clamp_f16_f16p2vlx2_f16p2vlx2_2vlx2vl_sme2_mopa.h"
#include "kai/ukernels/matmul/matmul_clamp_f32_f32p_f32p/kai_matmul_clamp_f32_f32p2vlx1_f32p2vlx1biasf32_sme2_mopa.h"
#include "kai/ukernels/matmul/matmul_clamp_f32_qsi8d32p_qsi4c32p/kai_matmul_clamp_f32_qsi8d32p1vlx4_qsi4c32p4vlx4_1vlx4vl_sme2_mopa.h"
#include "kai/ukernels/matmul/matmul_clamp_qai8_qai8p_qsi8cxp/kai_matmul_clamp_qai8_qai8p2vlx4_qsi8cxpsb2vlx4_2vlx2vl_sme2_mopa.h"
#include "kai/ukernels/matmul/pack/kai_lhs_pack_f32p2vlx1_f32_sme.h"
#include "kai/ukernels/matmul/pack/kai_lhs_pack_x16p2vlx2_x16_sme.h"
#include "kai/ukernels/matmul/pack/kai_lhs_pack_x8p2vlx4_x8_sme.h"
#include "kai/ukernels/matmul/pack/kai_lhs_quant_pack_qsi8d32p_f32_neon.h"

#define F32(prefix) prefix##_matmul_clamp_f32_f32p2vlx1_f32p2vlx1biasf32_sme2_mopa
#define F16(prefix) prefix##_matmul_clamp_f16_f16p2vlx2_f16p2vlx2_2vlx2vl_sme2_mopa
#define INT8(prefix) prefix##_matmul_clamp_qai8_qai8p2vlx4_qsi8cxpsb2vlx4_2vlx2vl_sme2_mopa
#define Q4(prefix) prefix##_matmul_clamp_f32_qsi8d32p1vlx4_qsi4c32p4vlx4_1vlx4vl_sme2_mopa
#define PACKING(kernel) kernel(kai_get_mr)(), kernel(kai_get_kr)(), kernel(kai_get_sr)()

enum { ENOUGH = 1 << 22, BLOCK = 32 };
static float rows[ENOUGH], packed[ENOUGH], weights[ENOUGH], result[ENOUGH];

int main(int count, char **words) {
  if (count != 5) return 2;
  const size_t m = (size_t)atoi(words[2]), n = (size_t)atoi(words[3]), k = (size_t)atoi(words[4]);
  if (!strcmp(words[1], "f32")) {
    kai_run_lhs_pack_f32p2vlx1_f32_sme(m, k, PACKING(F32), 0, rows, 4 * k, packed);
    F32(kai_run)(m, n, k, packed, weights, result, 4 * n, 4, -1e9f, 1e9f);
  } else if (!strcmp(words[1], "f16")) {
    kai_run_lhs_pack_x16p2vlx2_x16_sme(m, k, PACKING(F16), 0, rows, 2 * k, packed);
    F16(kai_run)(m, n, k, packed, weights, result, 2 * n, 2, -6e4f, 6e4f);
  } else if (!strcmp(words[1], "int8")) {
    const struct kai_matmul_requantize32_params limits = {-128, 127, 0};
    kai_run_lhs_pack_x8p2vlx4_x8_sme(m, k, PACKING(INT8), 0, rows, k, packed);
    INT8(kai_run)(m, n, k, packed, weights, result, n, 1, &limits);
  } else {
    kai_run_lhs_quant_pack_qsi8d32p_f32_neon(m, k, BLOCK, PACKING(Q4), 0, rows, 4 * k, packed);
    Q4(kai_run)(m, n, k, BLOCK, packed, weights, result, 4 * n, 4, -1e9f, 1e9f);
  }
  return 0;
}
