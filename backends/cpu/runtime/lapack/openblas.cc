#include "backends/cpu/runtime/lapack/openblas.h"

#include <dlfcn.h>
#include <elf.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <string>

#include "absl/log/check.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "backends/cpu/runtime/lapack/parallel_blas.h"
#include "compiler/base/status_macros.h"

namespace hlod::cpu::lapack {
namespace {

// ./dev makes it from conda-forge's, and the packages bring it along.
constexpr char kLibrary[] = "libblashlod.so.0";

// A routine would otherwise print, as well as return, what it finds wrong with its input.
void IgnoreComplaint() {}

// The library's LAPACK calls its BLAS through its table of addresses, so that is where ours go in.
absl::Status RedirectCalls(void* library) {
  const link_map* map = nullptr;
  dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map));
  auto entry = [&](int64_t tag) -> uintptr_t {
    for (const Elf64_Dyn* each = map->l_ld; each->d_tag != DT_NULL; ++each) {
      if (each->d_tag == tag) return each->d_un.d_ptr;
    }
    return 0;
  };
  // NOLINTBEGIN(performance-no-int-to-ptr): the loader gives addresses as numbers.
  const auto* symbols = reinterpret_cast<const Elf64_Sym*>(entry(DT_SYMTAB));
  const auto* names = reinterpret_cast<const char*>(entry(DT_STRTAB));
  const absl::Span<const Elf64_Rela> relocations(
      reinterpret_cast<const Elf64_Rela*>(entry(DT_RELA)), entry(DT_RELASZ) / sizeof(Elf64_Rela));
  const auto page_bytes = static_cast<uintptr_t>(getpagesize());
  for (const Elf64_Rela& relocation : relocations) {
    if (ELF64_R_TYPE(relocation.r_info) != R_X86_64_GLOB_DAT) continue;
    const std::string_view name = names + symbols[ELF64_R_SYM(relocation.r_info)].st_name;
    void* ours =
        name == "xerbla_" ? reinterpret_cast<void*>(IgnoreComplaint) : ParallelFormOf(name);
    if (ours == nullptr) continue;
    const uintptr_t slot = map->l_addr + relocation.r_offset;
    if (mprotect(reinterpret_cast<void*>(slot - slot % page_bytes), page_bytes,
                 PROT_READ | PROT_WRITE) != 0)
      return absl::ErrnoToStatus(errno, "cannot set up OpenBLAS");
    *reinterpret_cast<void**>(slot) = ours;
  }
  // NOLINTEND(performance-no-int-to-ptr)
  return absl::OkStatus();
}

absl::StatusOr<void*> Open() {
  // A BLAS that the whole process sees would otherwise get this copy's calls and settings.
  const int isolation = dlsym(RTLD_DEFAULT, "dgemm_") != nullptr ? RTLD_DEEPBIND : 0;
  void* library = dlopen(kLibrary, RTLD_NOW | RTLD_LOCAL | isolation);
  if (library == nullptr) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps one message for each thread.
    return absl::FailedPreconditionError(absl::StrCat("cannot load OpenBLAS: ", dlerror()));
  }
  reinterpret_cast<void (*)(int)>(dlsym(library, "openblas_set_num_threads"))(1);
  reinterpret_cast<int (*)()>(dlsym(library, "blas_thread_shutdown_"))();
  HLOD_RETURN_IF_ERROR(RedirectCalls(library));
  return library;
}

const absl::StatusOr<void*>& Library() {
  static const auto* const library = new absl::StatusOr<void*>(Open());
  return *library;
}

}  // namespace

absl::Status LoadOpenBlas() { return Library().status(); }

void* SymbolNamed(std::string_view name) {
  void* address = dlsym(Library().value(), std::string(name).c_str());
  CHECK(address != nullptr) << name;
  return address;
}

}  // namespace hlod::cpu::lapack
