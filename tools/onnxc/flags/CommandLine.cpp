//===- CommandLine.cpp - What the user typed ------------------------------===//

#include "tools/onnxc/flags/CommandLine.h"

#include "compiler/Compilation.h"
#include "compiler/SavedIR.h"
#include "compiler/onnx/write/Export.h"
#include "support/Extension.h"
#include "support/Suggest.h"
#include "tools/onnxc/flags/Flags.h"
#include "tools/onnxc/run/LoadedModel.h"
#include "tools/onnxc/tensors/DataFiles.h"

using llvm::ArrayRef;
using llvm::createStringError;
using llvm::Error;
using llvm::StringRef;

namespace onnxc {
namespace {

const Flag *findFlag(StringRef name) {
  const Flag *flag = llvm::find_if(allFlags(), [&](const Flag &known) {
    return !known.isHeading() && known.name == name;
  });
  return flag == allFlags().end() ? nullptr : flag;
}

Error unknownFlag(StringRef name) {
  auto nameOf = [](const Flag &flag) { return flag.name; };
  return createStringError("unknown option '" + name + "'" +
                           suggest(name, llvm::map_range(allFlags(), nameOf)));
}

Error badValue(const Flag &flag, StringRef value) {
  bool hasChoices = llvm::isLower(flag.value.front());
  return createStringError(
      "'" + value + "' is not valid for " + flag.name + ", which takes " +
      flag.value +
      (hasChoices ? suggest(value, llvm::split(flag.value, '|')) : ""));
}

/// Consumes a flag and its value from the front of `rest`.
Error parseFlag(ArrayRef<const char *> &rest, CommandLine &line) {
  StringRef word = rest.consume_front();
  auto [name, value] = word.split('=');
  bool hasValue = word.contains('=');
  const Flag *flag = findFlag(name);
  if (!flag)
    return unknownFlag(name);
  if (!(flag->commands & only(line.command)))
    return createStringError(name + " does not apply to '" +
                             commandNames[llvm::to_underlying(line.command)] +
                             "'");
  if (flag->value.empty() && hasValue)
    return createStringError(name + " takes no value");
  if (!flag->value.empty() && !hasValue) {
    if (rest.empty() || findFlag(StringRef(rest.front()).split('=').first))
      return createStringError(name + " needs a value: " + flag->value);
    value = rest.consume_front();
  }
  if (flag->commands == everyCommand && name != "--dim")
    line.compilerFlags.insert(flag->name);
  return flag->set(line, value) ? Error::success() : badValue(*flag, value);
}

Error checkCompile(const Options &options) {
  if (options.output.empty())
    return createStringError("no output; name one, as in -o model.o");
  if (!isKnownOutput(options.output))
    return createStringError(
        "'" + options.output +
        "' must end in .o, .a, .so, .dll, .dylib, .mjs, .wasm, " +
        ".c, .cu, .ptx, .onnx, .ll, .s, .mlir or .mlirbc");
  if (options.stopAfter && !isIRFile(options.output))
    return createStringError("--stop-after needs a .mlir or .mlirbc output");
  if (!options.header.empty() && extensionOf(options.output) == ".ptx")
    return createStringError("a .ptx output has a launch plan, and no header");
  if (options.opset && !isOnnxFile(options.output))
    return createStringError("--opset needs an .onnx output");
  if (auto [first, last] = writtenOpsets();
      options.opset && (*options.opset < first || *options.opset > last))
    return createStringError("--opset takes %d to %d", first, last);
  if (isOnnxFile(options.output) &&
      (!options.states.empty() || options.findsStates ||
       !options.header.empty()))
    return createStringError("--state and --header need an output of code");
  if (options.halvesCaches && options.states.empty() && !options.findsStates)
    return createStringError("--cache needs --state");
  if (isOnnxFile(options.output) && !options.tuning.empty())
    return createStringError("--tuning needs an output of code");
  if (options.portable && !options.gpu.empty())
    return createStringError("--portable is for the CPU");
  if (options.portable && extensionOf(options.output) != ".c")
    return createStringError("--portable needs a .c output");
  return Error::success();
}

Error checkTune(const Options &options) {
  const std::pair<bool, StringRef> faults[] = {
      {options.output.empty(), "no output; name one, as in -o model.tuning"},
      {isLibrary(options.model),
       "tune compiles the model anew, so it cannot take a .so"},
      {!options.optimize, "-O0 leaves nothing to tune"},
      {!options.tuning.empty(),
       "--tuning does not apply to 'tune', which writes the file named by -o"},
      {StringRef(options.target.cpu).contains(','),
       "tune times one CPU level; name one with --cpu, or none for this "
       "machine's. The file serves that level of a build for several"}};
  for (auto [holds, message] : faults)
    if (holds)
      return createStringError(message);
  return Error::success();
}

Error checkPack(const CommandLine &line) {
  if (line.like.empty())
    return createStringError("name the compiled model's weights, as in --like "
                             "net.safetensors");
  if (line.options.output.empty())
    return createStringError("no output; name one, as in -o tuned.safetensors");
  if (isIRFile(line.options.model) || isLibrary(line.options.model))
    return createStringError("pack takes the new model as an ONNX file");
  return line.operands.empty() ? Error::success()
                               : createStringError("unexpected argument '" +
                                                   line.operands.front() + "'");
}

Error checkInspect(StringRef output) {
  if (output.empty() ||
      llvm::is_contained({".json", ".dot", ".svg"}, extensionOf(output)))
    return Error::success();
  return createStringError("'" + output + "' must end in .json, .dot or .svg");
}

Error checkQuantization(const CommandLine &line) {
  const Options &options = line.options;
  Scheme scheme = options.quantize.scheme;
  bool isCalibrate = line.command == Command::Calibrate;
  bool measures = isCalibrate || line.command == Command::Accuracy;
  const std::pair<bool, StringRef> faults[] = {
      {measures && options.samples.empty(),
       "no samples; name a folder or an archive of them after the model"},
      {isCalibrate && options.output.empty(),
       "no output; name one, as in -o model.profile"},
      {scheme == Scheme::Int8 && options.calibration.empty() && !isCalibrate,
       "--quantize int8 needs --calibration FILE, which `onnxc calibrate` "
       "writes; --quantize dynamic needs no data"},
      {options.ioType == IOType::Int8 && scheme != Scheme::Int8,
       "--io-type int8 needs --quantize int8"},
      {scheme == Scheme::None &&
           (!options.calibration.empty() || options.maxError ||
            !options.quantize.keepFloat.empty()),
       "--calibration, --keep-float and --max-error need --quantize"},
      {options.maxError && options.samples.empty() &&
           line.command != Command::Verify,
       "--max-error needs --samples to measure the error on"},
      {!options.samples.empty() && !options.maxError && !measures,
       "--samples is for --max-error; to calibrate, run `onnxc calibrate`"},
      {line.command == Command::Accuracy && scheme == Scheme::None &&
           options.precision == Precision::Auto,
       "name what to measure, with --quantize or --precision"}};
  for (auto [holds, message] : faults)
    if (holds)
      return createStringError(message);
  return Error::success();
}

Error unexpected(StringRef word, const CommandLine &line) {
  std::string hint = suggest(line.options.model, commandNames);
  if (word.contains('='))
    hint = "; put a comma, and no space, between the values of one flag";
  else if (line.command == Command::Compile && line.options.output.empty() &&
           isKnownOutput(word) && hint.empty())
    hint = "; an output goes after -o";
  return createStringError("unexpected argument '" + word + "'" + hint);
}

Error checkOperands(const CommandLine &line) {
  if (line.options.model.empty())
    return createStringError("no model is named");
  if (line.command == Command::Pack) // Its options are in the weights file.
    return checkPack(line);
  if (Error error = checkQuantization(line))
    return error;
  bool takesFiles = llvm::is_contained(
      {Command::Run, Command::Bench, Command::Tune}, line.command);
  size_t limit = line.command == Command::Verify ? 1 : 0;
  if (!takesFiles && line.operands.size() > limit)
    return unexpected(line.operands[limit], line);
  if (line.options.profile && isLibrary(line.options.model))
    return createStringError(
        "--profile compiles the model anew, so it cannot take a .so");
  if (!line.inputs.empty() && !line.operands.empty())
    return createStringError("verify takes a folder or --input, but not both");
  std::vector<std::string> files = takesFiles ? line.operands : line.inputs;
  if (!line.results.empty())
    files.push_back(line.results);
  for (const std::string &file : files)
    if (!isDataFile(file))
      return createStringError("'" + file +
                               "' must end in .npy, .npz, .pb or .safetensors");
  if (line.command == Command::Tune)
    return checkTune(line.options);
  if (line.command == Command::Inspect)
    return checkInspect(line.options.output);
  return line.command == Command::Compile ? checkCompile(line.options)
                                          : Error::success();
}

} // namespace

llvm::Expected<CommandLine> parseCommandLine(ArrayRef<const char *> rest) {
  CommandLine line;
  if (const auto *name = llvm::find(commandNames, rest.empty() ? "" : rest[0]);
      name != std::end(commandNames)) {
    line.command = static_cast<Command>(name - commandNames);
    rest.consume_front();
  }
  for (bool onlyOperands = false; !rest.empty();) {
    StringRef word = rest.front();
    if (!onlyOperands && word.starts_with("-") && word != "--") {
      if (Error error = parseFlag(rest, line))
        return error;
      continue;
    }
    rest.consume_front();
    if (!onlyOperands && word == "--")
      onlyOperands = true;
    else if (line.options.model.empty())
      line.options.model = word;
    else if (line.command == Command::Calibrate ||
             line.command == Command::Accuracy)
      line.options.samples.push_back(word.str());
    else
      line.operands.push_back(word.str());
  }
  if (line.options.output.empty() && line.command == Command::Compile) {
    line.help |= line.options.model == "help";
    line.version |= line.options.model == "version";
  }
  if (!line.help && !line.version && !line.listCodes && !line.listOptions)
    if (Error error = checkOperands(line))
      return error;
  return line;
}

} // namespace onnxc
