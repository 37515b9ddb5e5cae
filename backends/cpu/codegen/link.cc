#include "backends/cpu/codegen/link.h"

#include <elf.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

#include "absl/strings/str_cat.h"
#include "backends/llvm/kernel_set.h"

namespace hlod::cpu {
namespace {

template <typename T>
T Read(std::string_view object, uint64_t offset, uint64_t index = 0) {
  T value;
  std::memcpy(&value, object.data() + offset + index * sizeof(T), sizeof(T));
  return value;
}

}  // namespace

absl::StatusOr<std::string> LinkImage(std::string_view object) {
  const auto header = Read<Elf64_Ehdr>(object, 0);
  std::vector<Elf64_Shdr> sections(header.e_shnum);
  for (size_t i = 0; i < sections.size(); ++i)
    sections[i] = Read<Elf64_Shdr>(object, header.e_shoff, i);

  std::string image;
  for (const bool code : {true, false}) {
    for (Elf64_Shdr& section : sections) {
      if ((section.sh_flags & SHF_ALLOC) == 0 || ((section.sh_flags & SHF_EXECINSTR) != 0) != code)
        continue;
      const uint64_t alignment = std::clamp<uint64_t>(section.sh_addralign, 1, kImageAlignment);
      section.sh_addr = (image.size() + alignment - 1) / alignment * alignment;
      image.resize(section.sh_addr);
      image += object.substr(section.sh_offset, section.sh_size);
    }
  }

  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type != SHT_RELA) continue;
    const Elf64_Shdr& symbols = sections[section.sh_link];
    for (uint64_t i = 0; i < section.sh_size / sizeof(Elf64_Rela); ++i) {
      const auto relocation = Read<Elf64_Rela>(object, section.sh_offset, i);
      const auto symbol =
          Read<Elf64_Sym>(object, symbols.sh_offset, ELF64_R_SYM(relocation.r_info));
      if (symbol.st_shndx == SHN_UNDEF || ELF64_R_TYPE(relocation.r_info) != R_X86_64_PC32) {
        const std::string_view names =
            object.substr(sections[symbols.sh_link].sh_offset + symbol.st_name);
        return absl::InternalError(
            absl::StrCat("a kernel refers to ", names.substr(0, names.find('\0'))));
      }
      const uint64_t place = sections[section.sh_info].sh_addr + relocation.r_offset;
      const auto distance = static_cast<int32_t>(sections[symbol.st_shndx].sh_addr +
                                                 symbol.st_value + relocation.r_addend - place);
      std::memcpy(image.data() + place, &distance, sizeof(distance));
    }
  }
  return image;
}

}  // namespace hlod::cpu
