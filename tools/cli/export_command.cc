#include <cstdio>

#include "optest/base/quoting.h"
#include "optest/config/contract_file.h"
#include "optest/runner/exporter.h"
#include "options.h"

namespace optest::cli {

int export_command(const ExportFlags& flags) {
  prepare(flags.foreign);
  const Suite suite = select_cases(flags.cases);
  RunOptions options;
  apply(flags.cases, options);
  if (flags.contract) options.contract = load_contract(*flags.contract);
  Exporter exporter(
      flags.to, kExportFormatNames.parse(flags.format == "hdf5" ? "h5" : flags.format), options);

  Console console(0, Console::Listing::kAll);
  for (const std::string& error : suite.errors) console.error(error);
  bool faulty = !suite.errors.empty();
  size_t exported = 0;
  for (const Case& test : suite.cases) {
    try {
      std::puts(printable(fmt::format("{}  {}", exporter.add(test).string(), test.name)).c_str());
      ++exported;
    } catch (const Unsupported& reason) {
      std::puts(printable(fmt::format("SKIP {}  {}", test.name, reason.what())).c_str());
    } catch (const Error& error) {
      console.error(fmt::format("{}: {}: {}", test.source(), test.name, error.what()));
      faulty = true;
    }
  }
  if (exported == 0) throw Error("no case was exported");
  exporter.write_manifest();
  std::puts(printable(fmt::format("{} cases exported; {} says where each output goes", exported,
                                  (Path(flags.to) / "manifest.json").string()))
                .c_str());
  return faulty ? 2 : 0;
}

}  // namespace optest::cli
