//===- TensorCores.cpp - ldmatrix, mma.sync and wgmma ---------------------===//
//
// In every fragment, lane 4 * row + column holds word `column` of one row of
// an 8 x 4 matrix of words. test_layouts.py checks all this against CuTe.
//
//===----------------------------------------------------------------------===//

#include "Counters.h"
#include "Shared.h"

#include <array>
#include <bit>
#include <cstring>

using std::bit_cast;

namespace emulation {
namespace {

/// The 32 bytes along K of one row of A, or of one column of B.
using Row = std::array<uint32_t, 8>;

/// Floats hold every product and sum of an s8 instruction exactly.
template <size_t Rows>
class Matrix {
public:
  Matrix(Format format, const Row (&rows)[Rows])
      : depth(format == Format::S8     ? 32
              : format == Format::TF32 ? 8
                                       : 16) {
    for (size_t row = 0; row < Rows; ++row)
      for (int k = 0; k < depth; ++k)
        values[k][row] = element(format, rows[row], k);
  }

  int depth;
  float values[32][Rows];

private:
  static float element(Format format, const Row &row, int k) {
    if (format == Format::TF32)
      return bit_cast<float>(row[k] & 0xFFFFE000);
    if (format == Format::S8)
      return int8_t(row[k / 4] >> k % 4 * 8);
    uint16_t half = row[k / 2] >> k % 2 * 16;
    return format == Format::F16 ? widenF16(half)
                                 : bit_cast<float>(uint32_t(half) << 16);
  }
};

/// Adds a 16 x 8 product to the four sums of each lane, which `sumsOf` finds.
template <typename Sums>
void accumulate(Format format, const Matrix<16> &a, const Matrix<8> &b,
                Sums sumsOf) {
  float product[8][16] = {};
  for (int k = 0; k < a.depth; ++k)
    for (int column = 0; column < 8; ++column)
      for (int row = 0; row < 16; ++row)
        product[column][row] += a.values[k][row] * b.values[k][column];

  for (int lane = 0; lane < kWarpSize; ++lane)
    for (int i = 0; i < 4; ++i) {
      float term = product[lane % 4 * 2 + i % 2][lane / 4 + i / 2 * 8];
      void *sum = const_cast<void *>(sumsOf(lane)[i]);
      if (format == Format::S8)
        *static_cast<uint32_t *>(sum) += int32_t(term);
      else
        *static_cast<float *>(sum) += term;
    }
}

struct LoadMatrices {
  int32_t address;
  bool transposed;
  uint32_t *results[4];

  static void run(Warp warp) {
    const auto &first = warp[0].get<LoadMatrices>();
    for (int i = 0; i < 4 && first.results[i]; ++i) {
      uint16_t halves[8][8];
      for (int row = 0; row < 8; ++row) {
        current = &warp[8 * i + row];
        int32_t address = current->get<LoadMatrices>().address;
        memcpy(halves[row], shared::readRow(address), 16);
        counters::noteAccess(counters::Access::Shared, address, 16);
      }
      auto at = [&](int row, int column) -> uint32_t {
        return first.transposed ? halves[column][row] : halves[row][column];
      };
      for (int lane = 0; lane < kWarpSize; ++lane)
        *warp[lane].get<LoadMatrices>().results[i] =
            at(lane / 4, lane % 4 * 2) | at(lane / 4, lane % 4 * 2 + 1) << 16;
    }
  }
};

struct Mma {
  Format format;
  const void *sums[4];
  uint32_t a[4], b[2];

  static void run(Warp warp) {
    counters::noteTensorCoreInstruction();
    Row a[16], b[8];
    for (int lane = 0; lane < kWarpSize; ++lane) {
      const auto &own = warp[lane].get<Mma>();
      for (int i = 0; i < 4; ++i)
        a[lane / 4 + i % 2 * 8][lane % 4 + i / 2 * 4] = own.a[i];
      for (int i = 0; i < 2; ++i)
        b[lane / 4][lane % 4 + i * 4] = own.b[i];
    }
    Format format = warp[0].get<Mma>().format;
    accumulate(format, {format, a}, {format, b},
               [&](int lane) { return warp[lane].get<Mma>().sums; });
  }
};

/// Each of the four warps computes its own 16 rows.
struct GroupMma {
  Format format;
  const void *const *sums;
  int count;
  uint64_t a, b;

  template <size_t Rows>
  Matrix<Rows> read(uint64_t descriptor, int first) const {
    if (descriptor >> 62 != 1 || descriptor & 0x3FFFC000C000C000)
      fault("the descriptor %#lx is not one with the 128-byte swizzle and no "
            "base offset",
            descriptor);
    int64_t start = (descriptor & 0x3FFF) << 4;
    int64_t stride = (descriptor >> 32 & 0x3FFF) << 4;
    if (start % 1024 > 96 || stride % 1024)
      fault("misaligned: the descriptor %#lx", descriptor);
    Row rows[Rows];
    for (size_t row = 0; row < Rows; ++row)
      for (int half = 0; half < 2; ++half) {
        int64_t address =
            start + (first + row) / 8 * stride + row % 8 * 128 + half * 16;
        memcpy(&rows[row][4 * half],
               shared::holdRow(address ^ (address >> 3 & 0x70)), 16);
      }
    return {format, rows};
  }

  static void run(Warp warp) {
    const auto &first = warp[0].get<GroupMma>();
    for (const Thread &lane : warp)
      if (lane.get<GroupMma>().a != first.a ||
          lane.get<GroupMma>().b != first.b)
        fault("thread %d has other descriptors", lane.index);
    if (warp[0].index % (4 * kWarpSize) == 0)
      counters::noteTensorCoreInstruction();
    auto a = first.read<16>(first.a, warp[0].index / kWarpSize % 4 * 16);
    for (int i = 0; i < first.count; i += 4)
      accumulate(first.format, a, first.read<8>(first.b, 2 * i),
                 [&](int lane) { return warp[lane].get<GroupMma>().sums + i; });
  }
};

} // namespace

void loadMatrices(int32_t address, bool transposed, uint32_t *first,
                  uint32_t *second, uint32_t *third, uint32_t *fourth) {
  LoadMatrices mine{address, transposed, {first, second, third, fourth}};
  meet(CALLER, LoadMatrices::run, &mine);
}

void mma(Format format, void *d0, void *d1, void *d2, void *d3, uint32_t a0,
         uint32_t a1, uint32_t a2, uint32_t a3, uint32_t b0, uint32_t b1) {
  Mma mine{format, {d0, d1, d2, d3}, {a0, a1, a2, a3}, {b0, b1}};
  meet(CALLER, Mma::run, &mine);
}

void groupMma(Format format, const void *const *operands, int sums) {
  GroupMma mine{format, operands, sums, 0, 0};
  memcpy(&mine.a, operands[sums], sizeof mine.a);
  memcpy(&mine.b, operands[sums + 1], sizeof mine.b);
  meet(CALLER, GroupMma::run, &mine);
}

} // namespace emulation
