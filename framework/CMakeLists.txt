# Each layer may use only layers above it. docs/architecture.md says what each is for.
optest_layer(base PUBLIC fmt::fmt PRIVATE OpenMP::OpenMP_CXX hwy::hwy)
optest_layer(tensor USES base)
