//===- Counters.cpp - What a profiler would count -------------------------===//

#include "Counters.h"

#include "Controls.h"

#include <algorithm>
#include <map>
#include <set>
#include <sstream>
#include <unordered_set>
#include <utility>

namespace emulation::counters {
namespace {

constexpr size_t kSectorBytes = 32, kBanks = 32, kBankBytes = 4;

struct Request {
  size_t bytesPerLane = 0;
  /// By lane.
  std::map<int, uintptr_t> addresses;
};

/// Lanes run one after the other, so an instruction in a loop has many requests
/// open. A lane's nth access there belongs to the nth of them.
struct Instruction {
  std::vector<Request> requests;
  size_t accessesBy[kWarpSize] = {};
};

struct Counts {
  Launch launch;
  unsigned blocksRun = 0;
  size_t bytesRead = 0, bytesWritten = 0, sectors = 0, fewestSectors = 0;
  size_t wavefronts = 0, fewestWavefronts = 0, tensorCoreInstructions = 0;
  /// The sum over the blocks of the different sectors that each reads.
  size_t sectorsIntoBlocks = 0;
  std::unordered_set<uintptr_t> readByBlock, readByLaunch;
};

/// 0 while nothing is counted.
unsigned mostBlocks;
Counts counts;
std::map<std::pair<const void *, Access>, Instruction> open;
std::string report;

void countSectors(const Request &request, bool writes) {
  std::set<uintptr_t> addresses, sectors;
  for (auto [lane, address] : request.addresses) {
    addresses.insert(address);
    sectors.insert(address / kSectorBytes);
  }
  size_t bytes = addresses.size() * request.bytesPerLane;
  (writes ? counts.bytesWritten : counts.bytesRead) += bytes;
  counts.sectors += sectors.size();
  counts.fewestSectors += (bytes + kSectorBytes - 1) / kSectorBytes;
  if (!writes)
    counts.readByBlock.insert(sectors.begin(), sectors.end());
}

/// Accesses of 8 bytes are served half a warp at a time, and those of 16 a
/// quarter at a time. Only lanes that are served together can conflict.
void countWavefronts(const Request &request) {
  size_t words = std::max<size_t>(request.bytesPerLane / kBankBytes, 1);
  std::map<size_t, std::set<uintptr_t>> wordsOfGroups;
  for (auto [lane, address] : request.addresses)
    for (size_t i = 0; i < words; ++i)
      wordsOfGroups[lane * words / kBanks].insert(address / kBankBytes + i);
  for (const auto &[group, wanted] : wordsOfGroups) {
    size_t inBank[kBanks] = {};
    for (uintptr_t word : wanted)
      ++inBank[word % kBanks];
    counts.wavefronts += std::ranges::max(inBank);
    ++counts.fewestWavefronts;
  }
}

} // namespace

unsigned beginLaunch(const Launch &launch) {
  if (!mostBlocks)
    return launch.blocks;
  open.clear();
  counts = Counts();
  counts.launch = launch;
  counts.blocksRun = std::min(launch.blocks, mostBlocks);
  return counts.blocksRun;
}

void noteAccess(Access access, uintptr_t address, size_t bytes) {
  if (!mostBlocks)
    return;
  int lane = current->index % kWarpSize;
  Instruction &instruction = open[{current->site, access}];
  size_t number = instruction.accessesBy[lane]++;
  if (number == instruction.requests.size())
    instruction.requests.emplace_back();
  if (bytes == 0)
    return;
  instruction.requests[number].bytesPerLane = bytes;
  instruction.requests[number].addresses[lane] = address;
}

void noteTensorCoreInstruction() { ++counts.tensorCoreInstructions; }

void endRequests() {
  for (const auto &[key, instruction] : open)
    for (const Request &request : instruction.requests) {
      if (key.second == Access::Shared)
        countWavefronts(request);
      else
        countSectors(request, key.second == Access::GlobalWrite);
    }
  open.clear();
}

void endBlock() {
  counts.sectorsIntoBlocks += counts.readByBlock.size();
  counts.readByLaunch.merge(counts.readByBlock);
  counts.readByBlock.clear();
}

void endLaunch() {
  if (!mostBlocks)
    return;
  const std::pair<const char *, size_t> fields[] = {
      {"blocks", counts.launch.blocks},
      {"blocks_run", counts.blocksRun},
      {"threads", counts.launch.threads},
      {"shared_bytes", counts.launch.sharedBytes},
      {"bytes_read", counts.bytesRead},
      {"bytes_into_blocks", counts.sectorsIntoBlocks * kSectorBytes},
      {"bytes_into_launch", counts.readByLaunch.size() * kSectorBytes},
      {"bytes_written", counts.bytesWritten},
      {"sectors", counts.sectors},
      {"fewest_sectors", counts.fewestSectors},
      {"wavefronts", counts.wavefronts},
      {"fewest_wavefronts", counts.fewestWavefronts},
      {"tensor_core_instructions", counts.tensorCoreInstructions}};
  std::ostringstream line;
  line << R"({"kernel": ")" << counts.launch.kernel->name << '"';
  for (auto [name, value] : fields)
    line << ", \"" << name << "\": " << value;
  report += line.str() + "}\n";
}

extern "C" {

void emulation_start_counting(unsigned blocks) {
  mostBlocks = blocks;
  report.clear();
}

const char *emulation_stop_counting() {
  mostBlocks = 0;
  return report.c_str();
}
}

} // namespace emulation::counters
