"""The names that GCC 15 and Clang 22 take for -march and -mcpu, by the features that acl-gen can use.

The features are those of LLVM's table, and GCC's for a name that only GCC has.
"""

from collections.abc import Mapping

_Groups = Mapping[tuple[str, ...], str]

_ARCHITECTURES: _Groups = {
    (): ("armv8-a armv8.1-a armv8.2-a armv8.3-a"),
    ("dotprod",): ("armv8.4-a armv8.5-a"),
    ("dotprod", "i8mm", "bf16"): ("armv8.6-a armv8.7-a armv8.8-a armv8.9-a"),
    ("fp16", "dotprod"): ("armv8-r armv9-a"),
    ("fp16", "dotprod", "i8mm", "bf16"): (
        "armv9.1-a armv9.2-a armv9.3-a armv9.4-a armv9.5-a armv9.6-a armv9.7-a"
    ),
}

_CORES: _Groups = {
    (): (
        "generic cortex-a34 cortex-a35 cortex-a53 cortex-a57 cortex-a72 cortex-a73 cortex-a57.cortex-a53 "
        "cortex-a72.cortex-a53 cortex-a73.cortex-a35 cortex-a73.cortex-a53 apple-a7 apple-a8 apple-a9 "
        "apple-a10 cyclone emag exynos-m1 exynos-m3 falkor generic-armv8-a kryo octeontx octeontx2 "
        "octeontx2f95 octeontx2f95mm octeontx2f95n octeontx2t93 octeontx2t96 octeontx2t98 octeontx81 "
        "octeontx83 phecda qdf24xx thunderx thunderx2t99 thunderx2t99p1 thunderx3t110 thunderxt81 "
        "thunderxt83 thunderxt88 thunderxt88p1 vulcan xgene1"
    ),
    ("fp16",): ("a64fx apple-a11 apple-a12 apple-s4 apple-s5 carmel"),
    ("dotprod",): ("saphira"),
    ("fp16", "dotprod"): (
        "cortex-a55 cortex-a65 cortex-a65ae cortex-a75 cortex-a76 cortex-a76ae cortex-a77 cortex-a78 "
        "cortex-a78ae cortex-a78c cortex-r82 cortex-r82ae cortex-x1 cortex-x1c cortex-a75.cortex-a55 "
        "cortex-a76.cortex-a55 neoverse-e1 neoverse-n1 apple-a13 apple-a14 apple-m1 apple-s6 apple-s7 "
        "apple-s8 ares exynos-m4 exynos-m5 generic-armv9-a tsv110"
    ),
    ("dotprod", "i8mm", "bf16"): ("oryon-1"),
    ("fp16", "dotprod", "i8mm", "bf16"): (
        "cortex-a320 cortex-a510 cortex-a520 cortex-a520ae cortex-a710 cortex-a715 cortex-a720 "
        "cortex-a720ae cortex-a725 cortex-x2 cortex-x3 cortex-x4 cortex-x925 c1-nano c1-premium c1-pro "
        "c1-ultra neoverse-512tvb neoverse-n2 neoverse-n3 neoverse-v1 neoverse-v2 neoverse-v3 "
        "neoverse-v3ae apple-a15 apple-a16 apple-a17 apple-a18 apple-a19 apple-m2 apple-m3 apple-m4 "
        "apple-m5 apple-s9 apple-s10 ampere1 ampere1a ampere1b ampere1c cobalt-100 demeter fujitsu-monaka "
        "gb10 grace olympus zeus"
    ),
}

# Those of Armv7, by the unit that -mfpu names. That of the Cortex-A9 cannot fuse a product with a sum.
ARMV7_UNITS = {
    **dict.fromkeys(("armv7-a", "cortex-a9"), "neon-fp16"),
    **dict.fromkeys(
        ("armv7ve", "cortex-a5", "cortex-a7", "cortex-a12", "cortex-a15", "cortex-a17"), "neon-vfpv4"
    ),
}
AARCH32 = "aarch32"  # as a modifier: a core of 64 bits that runs a system of 32

# Those that multiply matrices in tiles, with SME2.
SME2_CORES = ("apple-a18", "apple-a19", "apple-m4", "apple-m5", "c1-nano", "c1-premium", "c1-pro", "c1-ultra")
SME2_EXTENSIONS = ("sme2", "sme2p1", "sme2p2", "sme2p3")

# What +NAME turns on. +noNAME turns off only the feature of that name.
_EXTENSIONS: _Groups = {
    ("dotprod",): ("dotprod"),
    ("i8mm",): ("i8mm"),
    ("bf16",): ("bf16"),
    ("fp16",): (
        "fp16 fp16fml f16f32dot f16f32mm f16mm f32mm f64mm sme sme-b16b16 sme-f16f16 sme-f64f64 sme-f8f16 "
        "sme-f8f32 sme-fa64 sme-i16i64 sme-lutv2 sme-mop4 sme-tmop sme2 sme2p1 sme2p2 sme2p3 ssve-aes "
        "ssve-bitperm ssve-fexpa ssve-fp8dot2 ssve-fp8dot4 ssve-fp8fma sve sve-aes sve-b16mm sve-bitperm "
        "sve-f16f32mm sve2 sve2-aes sve2-bitperm sve2-sha3 sve2-sm4 sve2p1 sve2p2 sve2p3"
    ),
    (): (
        "aes brbe bti btie cmh cmpbr cpa crc crypto cssc d128 dit f8f16mm f8f32mm faminmax fcma "
        "flagm flagm2 fp fp8 fp8dot2 fp8dot4 fp8fma fprcvt frintts gcie gcs hbc ite jscvt ls64 lscp lse "
        "lse128 lsfe lsui lut memtag mops mops-go mpamv2 mtetc occmo pauth pauth-lr pcdphint pmuv3 poe2 "
        "pops predres predres2 profile ras rasv2 rcpc rcpc2 rcpc3 rdm rdma rng sb sha2 sha3 simd sm4 ssbs "
        "sve-aes2 sve-b16b16 sve-bfscale sve-sha3 sve-sm4 tev the tlbid tlbiw tme wfxt xs"
    ),
}


def _by_name(groups: _Groups) -> dict[str, tuple[str, ...]]:
    return {name: features for features, names in groups.items() for name in names.split()}


BASES = _by_name(_ARCHITECTURES) | _by_name(_CORES)
EXTENSIONS = _by_name(_EXTENSIONS)
