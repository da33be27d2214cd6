#pragma once

#include "base/worker.h"
#include "server/core/http/route.h"

route_handler list_files;
route_handler download_file, download_folder, write_file, upload_from_form, make_file, save_edit;
route_handler show_file, show_file_editor;
route_handler make_folder, show_manage, move_file, copy_file, show_deletion, delete_file;
route_handler describe_tus, begin_upload, show_upload, continue_upload, end_upload;

/* Clears the uploads that nobody has gone on with. */
extern struct worker upload_sweeper;

/* By its name's ending: the type of an image that a browser can show, or NULL. */
const char *image_type_of(struct ctx *c, const char *path);
/* A page of a notebook's `parts`, from the field "from" on, and where the `next` begins. NULL if the file is no
 * notebook. Call it between wait_begin and wait_end. */
MUST_USE bool notebook_read(struct ctx *c, struct request *r, const char *path, json_t **notebook);
