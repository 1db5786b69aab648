#include "commands.h"

int main(int argc, char** argv) { return optest::cli::run_command_line(argc, argv); }
