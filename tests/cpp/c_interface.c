/* c_interface MODEL FRAMES IN OUT: what the C example leaves out, on three 320 x 240 frames. The
 * first two show one person. IN has records of the third as "eve", and OUT gets some back. */
#include <pmlt.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) \
  ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))

enum { kFlash = 1 << 17, kTemplate = 1 << 13, kOneIn = 10000 };

static uint32_t file[1 << 18];
static uint8_t frames[3][320 * 240];
static pmlt_model model;

typedef struct {
  pmlt_engine engine;
  pmlt_gallery gallery;
  pmlt_face faces[3];
  uint8_t workspace[1 << 17], templates[3][kTemplate], flash[kFlash];
  uint8_t memory[PMLT_GALLERY_MEMORY_BYTES(100, 64, kTemplate, kFlash)];
} Door;

static bool flash_read(void* flash, uint64_t at, uint8_t* out, size_t size) {
  return memcpy(out, (uint8_t*)flash + at, size);
}
static bool flash_program(void* flash, uint64_t at, const uint8_t* data, size_t size) {
  return memcpy((uint8_t*)flash + at, data, size);
}
static bool flash_erase(void* flash, uint64_t at) {
  return memset((uint8_t*)flash + at, 0xFF, 4096);
}
static bool put(void* stream, const uint8_t* data, size_t size) {
  return fwrite(data, 1, size, stream) == size;
}
static bool get(void* stream, uint8_t* out, size_t size) {
  return fread(out, 1, size, stream) == size;
}

static bool verify(void* answer, const uint8_t* key, const uint8_t* message, size_t size,
                   const uint8_t* signature) {
  EXPECT(message == (uint8_t*)file && signature == message + size);
  EXPECT(memcmp(key, signature - 8, 8) == 0);
  return *(bool*)answer;
}

static pmlt_frame frame(int number) {
  return (pmlt_frame){
      .pixels = frames[number], .size = sizeof *frames, .width = 320, .height = 240};
}

static void* start(void* context) {
  Door* door = context;
  EXPECT(!pmlt_engine_open(&door->engine, &model, door->workspace, sizeof door->workspace));
  for (int i = 0; i < 30; ++i) {
    const pmlt_frame picture = frame(i % 3);
    EXPECT(!pmlt_engine_extract(&door->engine, &picture, &door->faces[i % 3],
                                door->templates[i % 3], kTemplate, NULL));
  }
  memset(door->flash, 0xFF, kFlash);
  const pmlt_storage storage = {door->flash, kFlash,        4096,        4,
                                flash_read,  flash_program, flash_erase, NULL};
  EXPECT(!pmlt_gallery_create(&door->gallery, &door->engine, &storage, door->memory,
                              sizeof door->memory, NULL));
  return NULL;
}

static void test_signatures(size_t size) {
  uint8_t keys[2][32] = {{0}};
  memcpy(keys[1], (uint8_t*)file + size - 76, 8);
  bool answer = false;
  pmlt_verifier verifier = {verify, keys[0], 2, 8, &answer};
  EXPECT(!strcmp(pmlt_reason(pmlt_model_open(&model, file, size, &verifier)), "bad_signature"));
  EXPECT(pmlt_model_workspace_bytes(&model) == 0 && pmlt_model_revision(&model) == 0);
  answer = true;
  EXPECT(!strcmp(pmlt_reason(pmlt_model_open(&model, file, size, &verifier)), "model_too_old"));
  verifier.oldest_revision = 7;
  EXPECT(!pmlt_model_open(&model, file, size, &verifier) && pmlt_model_revision(&model) == 7);
}

static void test_mistakes(Door* door) {
  static Door unopened;
  const pmlt_attempt no_attempt = {{0}};
  const pmlt_face* owner = &door->faces[1];
  EXPECT(pmlt_gallery_verify(&door->gallery, "ada", owner, kOneIn).accepted);
  EXPECT(!pmlt_gallery_verify(&door->gallery, NULL, owner, kOneIn).accepted);
  EXPECT(!pmlt_gallery_verify(&door->gallery, "ada", owner, 0).accepted);
  EXPECT(!pmlt_gallery_identify(&door->gallery, NULL, kOneIn).accepted);
  EXPECT(!pmlt_gallery_identify(&door->gallery, unopened.faces, kOneIn).accepted);
  EXPECT(pmlt_gallery_identify(&unopened.gallery, owner, kOneIn).reason == PMLT_BAD_ARGUMENT);
  EXPECT(pmlt_gallery_remove(NULL, "ada", 0) == PMLT_BAD_ARGUMENT);
  EXPECT(pmlt_attempt_done(&no_attempt) && !pmlt_attempt_decision(&no_attempt).accepted);
  EXPECT(!strcmp(pmlt_reason(65536), "unknown"));

  EXPECT(pmlt_face_quality(owner).recognition == PMLT_OK && pmlt_face_quality(owner).overall > 0);

  /* The last visitor's face must not outlive a failed extraction. */
  pmlt_frame picture = frame(1);
  picture.format = 256;
  EXPECT(pmlt_engine_extract(&door->engine, &picture, &door->faces[1], door->templates[1],
                             kTemplate, NULL));
  EXPECT(!pmlt_gallery_verify(&door->gallery, "ada", owner, kOneIn).accepted);
  EXPECT(pmlt_face_quality(owner).enrolment == PMLT_NO_FACE);
}

/* Not a cipher, but it shows which secret sealed a text. */
static bool seal(void* secret, const uint8_t* bound, size_t bound_size, uint8_t* text, size_t size,
                 uint8_t* tag) {
  (void)bound, (void)bound_size;
  for (size_t i = 0; i < size; ++i) text[i] ^= *(uint8_t*)secret;
  return memset(tag, *(uint8_t*)secret, 40);
}
static bool unseal(void* secret, const uint8_t* bound, size_t bound_size, uint8_t* text,
                   size_t size, const uint8_t* tag) {
  uint8_t own[40];
  return seal(secret, bound, bound_size, text, size, own) && !memcmp(own, tag, sizeof own);
}

static pmlt_status send(Door* from, pmlt_export_options options, Door* to,
                        const pmlt_sealer* opener, pmlt_transfer* transfer) {
  FILE* wire = tmpfile();
  EXPECT(!pmlt_gallery_export(&from->gallery, put, wire, &options, NULL));
  rewind(wire);
  return pmlt_gallery_import(&to->gallery, get, wire, opener, transfer);
}

/* Ada is enrolled at the front, and was removed at the back. */
static void test_records(Door* front, Door* back, FILE* from_pc, FILE* to_pc) {
  typedef pmlt_export_options Options;
  pmlt_transfer done;
  const uint32_t room = pmlt_gallery_room(&front->gallery);
  EXPECT(!pmlt_gallery_import(&front->gallery, get, from_pc, NULL, &done) && done.people == 1);
  EXPECT(pmlt_gallery_room(&front->gallery) == room - 1);
  EXPECT(pmlt_gallery_verify(&front->gallery, "eve", &front->faces[2], kOneIn).accepted);
  EXPECT(!pmlt_gallery_export(&front->gallery, put, to_pc, &(Options){.only = "ada"}, NULL));

  uint8_t secrets[] = {1, 2};
  const pmlt_sealer right = {secrets, seal, unseal}, wrong = {secrets + 1, seal, unseal};
  const Options sealed = {.sealer = &right};
  EXPECT(send(front, sealed, back, NULL, NULL) == PMLT_SECRET_NEEDED);
  EXPECT(send(front, sealed, back, &wrong, NULL) == PMLT_WRONG_SECRET);
  EXPECT(send(front, (Options){.codes_only = true}, back, NULL, NULL) == PMLT_EXPORT_LACKS_MAPS);
  EXPECT(!send(front, sealed, back, &right, &done) && done.people == 1 && done.barred == 1);
  EXPECT(!send(front, sealed, back, &right, &done) && done.people == 0 && done.current == 1);

  const pmlt_enroll_options here = {.data = "1", .data_size = 1, .force = true};
  const pmlt_enroll_options there = {.data = "2", .data_size = 1, .force = true};
  EXPECT(!pmlt_gallery_enroll(&front->gallery, "eve", &front->faces[2], &here));
  EXPECT(!pmlt_gallery_enroll(&back->gallery, "eve", &back->faces[2], &there));
  EXPECT(!send(back, (Options){.removals_only = true}, front, NULL, &done));
  EXPECT(done.removals == 1 && done.conflicts == 0 && pmlt_gallery_people(&front->gallery) == 1);
  EXPECT(!send(back, (Options){0}, front, NULL, &done) && !strcmp(done.conflict, "eve"));
}

int main(int count, char** words) {
  EXPECT(count == 5 && get(fopen(words[2], "rb"), frames[0], sizeof frames));
  test_signatures(fread(file, 1, sizeof file, fopen(words[1], "rb")));

  static Door front, back;
  pthread_t thread;
  EXPECT(!pthread_create(&thread, NULL, start, &back));
  start(&front);
  EXPECT(!pthread_join(thread, NULL));
  EXPECT(!memcmp(front.templates, back.templates, sizeof front.templates));

  pmlt_detection found[2];
  size_t faces = 0;
  const pmlt_frame picture = frame(0);
  EXPECT(!pmlt_engine_locate(&back.engine, &picture, 0, found, 2, &faces) && faces == 1);
  const pmlt_extract_options at = {&found[0].landmarks, 0};
  EXPECT(
      !pmlt_engine_extract(&back.engine, &picture, back.faces, back.templates[0], kTemplate, &at));
  EXPECT(!memcmp(front.templates, back.templates, kTemplate));

  const pmlt_enroll_options named = {.data = "Ada L.", .data_size = 6};
  EXPECT(!pmlt_gallery_enroll(&front.gallery, "ada", &front.faces[0], &named));
  pmlt_transfer transfer;
  EXPECT(!send(&front, (pmlt_export_options){0}, &back, NULL, &transfer) && transfer.people == 1);
  EXPECT(pmlt_gallery_digest(&back.gallery) == pmlt_gallery_digest(&front.gallery));
  pmlt_person person;
  EXPECT(pmlt_gallery_positions(&back.gallery) == 1 && !pmlt_gallery_inspect(&back.gallery, 0));
  EXPECT(!pmlt_gallery_person(&back.gallery, 0, &person) && !strcmp(person.data, "Ada L."));
  EXPECT(pmlt_gallery_damage(&back.gallery) == 0 && !pmlt_gallery_untidy(&back.gallery));

  pmlt_attempt attempt;
  pmlt_attempt_identify(&attempt, kOneIn, &(pmlt_attempt_options){.needs_liveness = true});
  pmlt_attempt_add(&attempt, &back.gallery, &back.faces[2]);
  EXPECT(pmlt_attempt_decision(&attempt).reason == PMLT_NO_MATCH);
  pmlt_attempt_add(&attempt, &back.gallery, &back.faces[1]);
  EXPECT(pmlt_attempt_decision(&attempt).reason == PMLT_AWAITING_LIVENESS);
  pmlt_attempt_liveness(&attempt, true);
  const pmlt_decision decision = pmlt_attempt_decision(&attempt);
  EXPECT(pmlt_attempt_done(&attempt) && decision.accepted && !strcmp(decision.person.key, "ada"));

  EXPECT(!pmlt_gallery_remove(&back.gallery, "ada", 0));
  pmlt_attempt_verify(&attempt, "ada", kOneIn, NULL);
  pmlt_attempt_add(&attempt, &back.gallery, &back.faces[1]);
  EXPECT(pmlt_attempt_decision(&attempt).reason == PMLT_UNKNOWN_PERSON);
  test_mistakes(&front);
  test_records(&front, &back, fopen(words[3], "rb"), fopen(words[4], "wb"));
  return 0;
}
