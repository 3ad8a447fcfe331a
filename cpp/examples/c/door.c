/* door WIDTH HEIGHT NAME < FRAMES: enrols the first 8-bit grey frame as NAME, and identifies each
 * frame after it. The model is compiled in: pmlt export -o model.h */
#include <pmlt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model.h"

enum { kPictures = 20, kRemoved = 20, kBlock = 4096, kFlashBytes = 256 * kBlock, kOneIn = 10000 };

static uint8_t flash[kFlashBytes]; /* stands in for a NOR chip */
static uint8_t camera[640 * 480];
static uint8_t workspace[PMLT_MODEL_WORKSPACE_BYTES];
static uint8_t face_bytes[PMLT_MODEL_TEMPLATE_BYTES];
static uint8_t
    memory[PMLT_GALLERY_MEMORY_BYTES(kPictures, kRemoved, PMLT_MODEL_TEMPLATE_BYTES, kFlashBytes)];

static pmlt_model model;
static pmlt_engine engine;
static pmlt_gallery gallery;

static bool flash_read(void* chip, uint64_t offset, uint8_t* out, size_t size) {
  memcpy(out, (uint8_t*)chip + offset, size);
  return true;
}

static bool flash_program(void* chip, uint64_t offset, const uint8_t* data, size_t size) {
  memcpy((uint8_t*)chip + offset, data, size);
  return true;
}

static bool flash_erase(void* chip, uint64_t offset) {
  memset((uint8_t*)chip + offset, 0xFF, kBlock);
  return true;
}

static void must(pmlt_status status) {
  if (status == PMLT_OK) return;
  fprintf(stderr, "%s\n", pmlt_message(status));
  exit(1);
}

static void start(void) {
  must(pmlt_model_open(&model, pmlt_model_data, PMLT_MODEL_BYTES, NULL));
  must(pmlt_engine_open(&engine, &model, workspace, sizeof workspace));
  must(pmlt_engine_self_test(&engine, camera, sizeof camera));
  const pmlt_storage storage = {.context = flash,
                                .size = kFlashBytes,
                                .erase_bytes = kBlock,
                                .program_bytes = 4,
                                .read = flash_read,
                                .program = flash_program,
                                .erase = flash_erase};
  const pmlt_gallery_options options = {.pictures = kPictures, .removed = kRemoved};
  pmlt_status status =
      pmlt_gallery_open(&gallery, &engine, &storage, memory, sizeof memory, &options);
  if (status == PMLT_NO_GALLERY) {
    status = pmlt_gallery_create(&gallery, &engine, &storage, memory, sizeof memory, &options);
  }
  must(status);
}

int main(int count, char** words) {
  const long width = count == 4 ? strtol(words[1], NULL, 10) : 0;
  const long height = count == 4 ? strtol(words[2], NULL, 10) : 0;
  if (width <= 0 || height <= 0 || width > (long)sizeof camera / height) {
    fputs("usage: door WIDTH HEIGHT NAME < FRAMES, with frames of up to 640 x 480\n", stderr);
    return 2;
  }
  memset(flash, 0xFF, sizeof flash); /* a new chip */
  start();

  const pmlt_frame frame = {.pixels = camera,
                            .size = (size_t)(width * height),
                            .width = (int32_t)width,
                            .height = (int32_t)height,
                            .format = PMLT_GREY8};
  while (fread(camera, frame.size, 1, stdin) == 1) {
    pmlt_face face;
    const pmlt_status status =
        pmlt_engine_extract(&engine, &frame, &face, face_bytes, sizeof face_bytes, NULL);
    if (status != PMLT_OK) {
      puts(pmlt_reason(status));
    } else if (pmlt_gallery_people(&gallery) == 0) {
      must(pmlt_gallery_enroll(&gallery, words[3], &face, NULL));
      puts("enrolled");
    } else {
      const pmlt_decision decision = pmlt_gallery_identify(&gallery, &face, kOneIn);
      printf("%s %ld\n", decision.accepted ? "accepted" : pmlt_reason(decision.reason),
             (long)decision.score);
    }
  }
  return 0;
}
