#include "unit.h"

#include "server/features/models/hub.h"

#define ENDPOINT "https://hub.example.org"

static void assert_reads(const char *text, const char *type, const char *name, const char *revision)
{
    struct wish wish = {.repo.type = "model", .revision = ""};

    assert_true(hub_parse(c, text, ENDPOINT, &wish));
    assert_string_equal(wish.repo.type, type);
    assert_string_equal(wish.repo.name, name);
    assert_string_equal(wish.revision, revision);
}

static void names_and_addresses_are_read(void **state)
{
    assert_reads("Lab/Tiny-1.5B/", "model", "Lab/Tiny-1.5B", "");
    assert_reads("gpt2", "model", "gpt2", "");
    assert_reads("https://huggingface.co/Lab/Tiny/tree/main", "model", "Lab/Tiny", "");
    assert_reads("HF.co/Lab/Tiny?library=transformers#use", "model", "Lab/Tiny", "");
    assert_reads("https://huggingface.co/Lab/Tiny/blob/refs%2Fpr%2F1/config.json", "model", "Lab/Tiny", "refs/pr/1");
    assert_reads("https://huggingface.co/datasets/Lab/Texts/viewer/train", "dataset", "Lab/Texts", "");
    assert_reads(ENDPOINT "/gpt2/tree/v2", "model", "gpt2", "v2");
}

static void other_names_are_refused(void **state)
{
    const char *names[] = {"a/b/c",
                           "x/../y",
                           "--help",
                           "lab/x--y",
                           "lab/x..y",
                           "lab/x.git",
                           "/lab",
                           "/",
                           "lab/x\n",
                           "lab/-x",
                           "lab/é",
                           "https://huggingface.co",
                           "https://huggingface.co/spaces/lab/x"};
    struct wish wish = {.repo.type = "model", .revision = ""};

    for (size_t i = 0; i < COUNT(names); i++)
        assert_refused(hub_parse(c, names[i], ENDPOINT, &wish), "OWNER/NAME");
    assert_refused(hub_parse(c, "https://example.org/lab/x", ENDPOINT, &wish), "not on the Hugging Face Hub");
    assert_refused(hub_parse(c, "hf.co/lab/x/tree/--help", ENDPOINT, &wish), "A revision is");
}

static const char *skipped_of(const char *names, bool wants_all_formats)
{
    json_t *files = j_array(c);

    for (char **name = text_split(c, names, ' '); *name; name++)
        j_push(files, OBJECT(c, {"rfilename", J(*name)}, {"size", J(1)}));
    json_t *plan =
        hub_plan(c, OBJECT(c, {"siblings", J(files)}), &(struct wish){{"model"}, "", wants_all_formats}, NULL);
    return j_join(c, j_get(plan, "skipped"), " ");
}

static void only_weights_that_repeat_the_safetensors_are_skipped(void **state)
{
    assert_string_equal(skipped_of("model.safetensors pytorch_model.bin tf_model.h5 onnx/model.onnx vocab.bin "
                                   "2_Dense/pytorch_model.bin",
                                   false),
                        "pytorch_model.bin tf_model.h5 onnx/model.onnx");
    assert_string_equal(skipped_of("v1.safetensors v1.ckpt v2.ckpt", false), "v1.ckpt");
    assert_string_equal(skipped_of("adapter_model.safetensors pytorch_model.bin onnx/model.onnx", false), "");
    assert_string_equal(skipped_of("model.safetensors pytorch_model.bin", true), "");
    assert_string_equal(skipped_of("value_head.safetensors pytorch_model.bin tf_model.h5 onnx/model.onnx", false), "");
    assert_string_equal(skipped_of("model.fp16.safetensors pytorch_model.bin pytorch_model.fp16.bin", false),
                        "pytorch_model.fp16.bin");
    assert_string_equal(skipped_of("model-00001-of-00001.safetensors pytorch_model-00001-of-00002.bin"
                                   " pytorch_model.bin.index.json pytorch_model.bin.index.fp16.json",
                                   false),
                        "pytorch_model-00001-of-00002.bin pytorch_model.bin.index.json");
    assert_string_equal(skipped_of("vae/diffusion_pytorch_model.safetensors vae/diffusion_pytorch_model.bin", false),
                        "vae/diffusion_pytorch_model.bin");
}

static json_t *plan_of(const char *info_text, json_t *inventory)
{
    json_t *info;

    assert_true(j_parse(c, bytes_of(info_text), &info));
    return hub_plan(c, info, &(struct wish){{"model"}, ""}, inventory);
}

static void what_the_hub_leaves_unsaid_is_not_assumed(void **state)
{
    assert_true(j_bool(plan_of("{\"private\":false,\"gated\":false}", NULL), "is_open"));
    assert_false(j_bool(plan_of("{\"private\":false}", NULL), "is_open"));
    assert_false(j_bool(plan_of("{\"gated\":false}", NULL), "is_open"));
    assert_true(j_bool(plan_of("{\"siblings\":[{}]}", NULL), "lacks_sizes"));
    json_t *plan = plan_of("{\"siblings\":[{\"size\":9},{\"size\":-8}]}", NULL);
    assert_true(j_bool(plan, "lacks_sizes"));
    assert_int_equal(j_int(plan, "size_bytes"), 9);
}

static void blobs_in_the_cache_cost_nothing(void **state)
{
    json_t *plan = plan_of("{\"siblings\":[{\"size\":1,\"blobId\":\"a\"},{\"size\":2,\"blobId\":\"b\"},"
                           "{\"size\":4,\"blobId\":\"c\",\"lfs\":{\"sha256\":\"d\"}}]}",
                           OBJECT(c, {"blobs", J(OBJECT(c, {"a", J(YES)}, {"d", J(YES)}))}));

    assert_int_equal(j_int(plan, "size_bytes"), 7);
    assert_int_equal(j_int(plan, "new_bytes"), 2);
}

RUN_TESTS(TEST(names_and_addresses_are_read), TEST(other_names_are_refused),
          TEST(only_weights_that_repeat_the_safetensors_are_skipped), TEST(what_the_hub_leaves_unsaid_is_not_assumed),
          TEST(blobs_in_the_cache_cost_nothing))
