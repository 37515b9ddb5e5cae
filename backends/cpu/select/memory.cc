// Loads and stores. None touches a byte beyond its value.

#include <bit>

#include "backends/cpu/select/selection.h"

namespace hlod::cpu::select {
namespace {

using llvm::Twine;
using llvm::Value;

int BytesOfLane(const Value* value) {
  const unsigned bits = value->getType()->isPointerTy() ? 64 : BitsOf(value);
  Require(bits >= 8 && std::has_single_bit(bits));
  return static_cast<int>(bits / 8);
}

Register FirstLanes(int count, const Layout& layout, Selection& s) {
  return s.Mask((1U << count) - 1, layout);
}

// Calls `access` for each register of a vector, with the memory of its lanes.
void ForEachPiece(const Value* pointer, const Value* value, Selection& s,
                  llvm::function_ref<void(int piece, const Address& address)> access) {
  const Layout layout = s.LayoutOf(value);
  const int each = BytesOfLane(value);
  const Address whole = s.AddressOf(pointer, 0);
  for (int piece = 0; piece < layout.count; ++piece)
    access(piece, whole.Part(int64_t{piece} * layout.register_lanes() * each,
                             layout.LanesIn(piece) * each));
}

// Of 4 to 64 bytes, a power of two.
Register LoadWhole(const Address& at, Selection& s) {
  if (at.bytes >= 16) return s.Emit(Twine("VMOVUPS") + s.Size(at.bytes) + "rm", {at});
  return s.Emit(Twine(at.bytes == 4 ? "VMOVSS" : "VMOVSD") + s.Size() + "rm", {at});
}

void StoreWhole(const Address& at, Register x, Selection& s) {
  if (at.bytes >= 16) {
    s.Emit(Twine("VMOVUPS") + s.Size(at.bytes) + "mr", {at, x});
  } else {
    s.Emit(Twine(at.bytes == 4 ? "VMOVSS" : "VMOVSD") + s.Size() + "mr", {at, x});
  }
}

Register LoadMasked(const Address& at, Register mask, const Layout& layout, Selection& s) {
  const llvm::StringRef type = layout.is_wide() ? "PD" : "PS";
  const char* size = s.Size(layout.register_bytes);
  return s.has_avx512() ? s.Emit("VMOVU" + type + size + "rmkz", {mask, at})
                        : s.Emit("VMASKMOV" + type + size + "rm", {mask, at});
}

Register LoadNarrowLanes(const Address& at, int lanes, bool is_signed, const Layout& layout,
                         Selection& s) {
  const std::string operation = (Twine(is_signed ? "VPMOVSX" : "VPMOVZX") +
                                 (at.bytes == lanes ? "BD" : "WD") + s.Size(layout.register_bytes))
                                    .str();
  if (lanes == layout.register_lanes()) return s.Emit(operation + "rm", {at});
  return s.Emit(operation + "rmkz", {FirstLanes(lanes, layout, s), at});
}

Register LoadScalar(const llvm::LoadInst& x, Selection& s) {
  Address at = s.AddressOf(x.getPointerOperand(), BytesOfLane(&x));
  at.is_volatile = x.isVolatile();
  if (at.bytes < 4) return s.Emit("MOVZX32rm" + Twine(8 * at.bytes), {at});
  if (const llvm::ShuffleVectorInst* splat = SoleSplatOf(&x))
    return s.Broadcast(at, at.bytes, s.LayoutOf(splat).register_bytes);
  if (IsFloat(&x))
    return s.Emit(Twine(at.bytes == 4 ? "VMOVSS" : "VMOVSD") + s.Size() + "rm_alt", {at});
  return s.Emit("MOV" + Twine(8 * at.bytes) + "rm", {at});
}

// AVX2's masked store is very slow on some processors.
void StoreInParts(const Address& at, Register x, Selection& s) {
  for (int done = 0; done < at.bytes;) {
    const auto bytes = static_cast<int>(std::bit_floor<unsigned>(at.bytes - done));
    llvm::SmallVector<Pick, 16> picks(std::max(bytes / 4, 4));
    for (int i = 0; i < bytes / 4; ++i) picks[i] = {x, done / 4 + i};
    StoreWhole(at.Part(done, bytes), s.Permute(picks), s);
    done += bytes;
  }
}

void StoreNarrowLanes(const Address& at, Register x, int lanes, const Layout& layout,
                      Selection& s) {
  const int each = at.bytes / lanes;
  if (s.has_avx512()) {
    const std::string operation =
        (Twine(each == 1 ? "VPMOVDB" : "VPMOVDW") + s.Size(layout.register_bytes)).str();
    if (lanes == layout.register_lanes()) {
      s.Emit(operation + "mr", {at, x});
    } else {
      s.Emit(operation + "mrk", {at, FirstLanes(lanes, layout, s), x});
    }
    return;
  }
  // Each chunk gathers the low parts of its lanes at its start.
  Require(at.bytes % 4 == 0);
  const llvm::SmallVector<uint32_t, 8> low_bytes = {0x0C080400, 0, 0, 0, 0x0C080400, 0, 0, 0};
  const llvm::SmallVector<uint32_t, 8> low_halves = {0x05040100, 0x0D0C0908, 0, 0,
                                                     0x05040100, 0x0D0C0908, 0, 0};
  x = s.Emit("VPSHUFBYrr", {x, s.Words(each == 1 ? low_bytes : low_halves)});
  Pick picks[4];
  for (int i = 0; i < at.bytes / 4; ++i) picks[i] = {x, i / each * 4 + i % each};
  StoreInParts(at, s.Permute(picks), s);
}

}  // namespace

bool IsLoadedWithSigns(const Value* vector) {
  return llvm::isa<llvm::LoadInst>(vector) && llvm::all_of(vector->users(), [](const Value* user) {
           return llvm::isa<llvm::SExtInst, llvm::SIToFPInst>(user);
         });
}

void SelectPrefetch(const llvm::IntrinsicInst& x, Selection& s) {
  s.Emit("PREFETCHT1", {s.AddressOf(x.getOperand(0), 1)});
}

void SelectLoad(const llvm::LoadInst& x, Selection& s) {
  const Layout layout = s.LayoutOf(&x);
  if (IsLoadedByInsert(&x)) return;
  if (!IsVector(&x)) return s.Set(&x, {LoadScalar(x, s)});
  Registers result;
  ForEachPiece(x.getPointerOperand(), &x, s, [&](int piece, const Address& at) {
    const int lanes = layout.LanesIn(piece);
    if (BitsOf(&x) < 32) {
      result.push_back(LoadNarrowLanes(at, lanes, IsLoadedWithSigns(&x), layout, s));
    } else if (std::has_single_bit<unsigned>(at.bytes)) {
      result.push_back(LoadWhole(at, s));
    } else {
      result.push_back(LoadMasked(at, FirstLanes(lanes, layout, s), layout, s));
    }
  });
  s.Set(&x, result);
}

void SelectMaskedLoad(const llvm::IntrinsicInst& x, Selection& s) {
  const Layout layout = s.LayoutOf(&x);
  Require(BitsOf(&x) >= 32 && llvm::isa<llvm::ConstantAggregateZero>(x.getOperand(2)));
  Registers result = s.MaskOf(x.getOperand(1), layout.lane_bytes);
  ForEachPiece(x.getOperand(0), &x, s, [&](int piece, const Address& at) {
    Register mask = result[piece];
    if (const int lanes = layout.LanesIn(piece); lanes < layout.register_lanes())
      mask = MaskLogic(llvm::Instruction::And, mask, FirstLanes(lanes, layout, s), layout, s);
    result[piece] = LoadMasked(at, mask, layout, s);
  });
  s.Set(&x, result);
}

void SelectStore(const llvm::StoreInst& x, Selection& s) {
  const Value* value = x.getValueOperand();
  const Layout layout = s.LayoutOf(value);
  if (!IsVector(value)) {
    const Address at = s.AddressOf(x.getPointerOperand(), BytesOfLane(value));
    if (StoreLane(value, at, s)) return;
    const Register scalar = s.Scalar(value);
    if (at.bytes >= 4 && s.BankOf(scalar) == Bank::kVector) return StoreWhole(at, scalar, s);
    s.Emit("MOV" + Twine(8 * at.bytes) + "mr", {at, scalar});
    return;
  }
  // Narrow lanes that are only moved go several times as fast when packed, as LLVM has them.
  Require(BitsOf(value) >= 32 || llvm::isa<llvm::CastInst>(value));
  const Registers pieces = s.Vector(value);
  ForEachPiece(x.getPointerOperand(), value, s, [&](int piece, const Address& at) {
    const int lanes = layout.LanesIn(piece);
    if (BitsOf(value) < 32) {
      StoreNarrowLanes(at, pieces[piece], lanes, layout, s);
    } else if (s.has_avx512() && std::popcount<unsigned>(lanes) > 2) {
      s.Emit(
          Twine(layout.is_wide() ? "VMOVUPD" : "VMOVUPS") + s.Size(layout.register_bytes) + "mrk",
          {at, FirstLanes(lanes, layout, s), pieces[piece]});
    } else {
      StoreInParts(at, pieces[piece], s);
    }
  });
}

}  // namespace hlod::cpu::select
