// Signatures and the self-test.
#include "engine/types.hpp"
#include "pmlt/self_test.hpp"

namespace pmlt::binding {
namespace {

Container open_container(const py::bytes& file) {
  Container container;
  check(container.open(view(file)));
  return container;
}

py::tuple signature(const py::bytes& file) {
  Signature claim;
  check(read_signature(open_container(file), claim));
  return py::make_tuple(claim.revision, to_python(Bytes{claim.key_id, Signature::kKeyIdBytes}));
}

// `keys` are joined end to end, and `verify(key, message, signature)` gives a bool.
void verify_signature(const py::bytes& file, const py::bytes& keys, uint32_t oldest_revision,
                      py::function verify) {
  Verifier verifier;
  verifier.keys = {reinterpret_cast<const PublicKey*>(view(keys).data),
                   view(keys).size / sizeof(PublicKey)};
  verifier.oldest_revision = oldest_revision;
  verifier.context = &verify;
  verifier.verify = [](void* context, const PublicKey& key, Bytes message, const uint8_t* proof) {
    return (*static_cast<py::function*>(context))(to_python(Bytes{key.bytes}), to_python(message),
                                                  to_python(Bytes{proof, kSignatureBytes}))
        .cast<bool>();
  };
  check(check_signature(open_container(file), verifier));
}

template <class Use>
void with_scratch(const OwnedModel& owner, Use use) {
  std::vector<uint8_t> scratch(self_test_bytes(owner.model.template_bytes()));
  Engine engine = owner.engine();
  check(use(engine, MutableBytes{scratch.data(), scratch.size()}));
}

py::bytes self_test_section(const OwnedModel& owner) {
  SelfTestResults results;
  with_scratch(owner, [&](Engine& engine, MutableBytes scratch) {
    return measure_self_test(engine, scratch, results);
  });
  return {reinterpret_cast<const char*>(&results), sizeof results};
}

const Part part([](py::module_& module) {
  module.def("signature", &signature);
  module.def("check_signature", &verify_signature);
  module.def("self_test_bytes", &self_test_bytes);
  module.def("self_test_section", &self_test_section);
  module.def("self_test", [](const OwnedModel& owner) { with_scratch(owner, self_test); });
});

}  // namespace
}  // namespace pmlt::binding
