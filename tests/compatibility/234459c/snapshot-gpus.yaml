format: 1
platform: docker
identity:
  uid: 0
  named: true
  home: /root
  passwd_writable: true
  writable: [/tmp, /var/tmp, /usr/tmp, /dev/shm, /tmp/.cache, /tmp/.config, /tmp/.triton/cache, /tmp/.nv/ComputeCache,
    /tmp/.cache/vllm, /tmp/.cache/huggingface, /tmp/.cache/huggingface/hub, /tmp/.cache/flashinfer]
  unwritable: []
  readable: []
cpu:
  visible: 2
  affinity: 0-1
  cores: 2
  host: 2
  numa_nodes: 1
  flags: [fpu, de, pse, tsc, msr, pae, mce, cx8, apic, sep, mtrr, pge, mca, cmov, pat, pse36, clflush,
    mmx, fxsr, sse, sse2, ht, syscall, nx, mmxext, fxsr_opt, pdpe1gb, rdtscp, lm, constant_tsc, rep_good,
    nopl, xtopology, nonstop_tsc, cpuid, extd_apicid, tsc_known_freq, pni, pclmulqdq, ssse3, fma, cx16,
    pcid, sse4_1, sse4_2, x2apic, movbe, popcnt, tsc_deadline_timer, aes, xsave, avx, f16c, rdrand, hypervisor,
    lahf_lm, cmp_legacy, cr8_legacy, abm, sse4a, misalignsse, 3dnowprefetch, osvw, topoext, ssbd, ibrs,
    ibpb, stibp, vmmcall, fsgsbase, tsc_adjust, bmi1, avx2, smep, bmi2, erms, invpcid, rdseed, adx, smap,
    clflushopt, clwb, sha_ni, xsaveopt, xsavec, xgetbv1, xsaves, clzero, xsaveerptr, wbnoinvd, arat, umip,
    pku, ospke, vaes, vpclmulqdq, rdpid, fsrm]
memory: {swap: 0, total: 25273536512, available: 24207114240, shm: 25273204736}
gpus:
- {name: Card 1, capability: '8.9', total: 24696061952, free: 9663676416, uuid: GPU-1, mig: false, unified: false}
- {name: Card 2, capability: '9.0', total: 50465865728, free: 9663676416, uuid: GPU-2, mig: false, unified: false}
driver: 580.65.06
cuda: {driver_cuda: '13.0'}
tcmalloc: /usr/lib/x86_64-linux-gnu/libtcmalloc_minimal.so.4
compilers: {c: true, cxx: true}
