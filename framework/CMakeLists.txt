# Each layer may use only layers above it. docs/architecture.md says what each is for.
optest_layer(base PUBLIC fmt::fmt PRIVATE OpenMP::OpenMP_CXX hwy::hwy)
optest_layer(tensor USES base)
optest_layer(npu USES tensor)
optest_layer(accuracy USES tensor)
optest_layer(op USES npu accuracy)
optest_layer(judge USES op PRIVATE hwy::hwy)
