#include "server/features/files/files.h"

#include "server/core/portal/feature.h"
#include "server/features/files/handlers.h"

const struct scope files_scope = {"files", "Read, change and delete your files"};

#define FILES .scope = &files_scope, .pool = LONG

static const struct route routes[] = {
    {GET, "/files", SIGNED_IN, list_files, "files/index", FILES, .menu = "Files"},
    {GET, "/files/content", SIGNED_IN, download_file, FILES, .is_download = true},
    {GET, "/files/archive", SIGNED_IN, download_folder, FILES, .is_download = true},
    {GET, "/files/view", SIGNED_IN, show_file, "files/view", FILES, .is_page_only = true},
    {GET, "/files/edit", SIGNED_IN, show_file_editor, "files/edit", FILES, .is_page_only = true},
    {GET, "/files/manage", SIGNED_IN, show_manage, "files/manage", FILES, .is_page_only = true},
    {GET, "/files/count", SIGNED_IN, show_deletion, "files/delete", FILES},
    {POST, "/files/content", SIGNED_IN, write_file, FILES},
    {POST, "/files/add", SIGNED_IN, upload_from_form, .form = "/files", FILES, .is_page_only = true},
    {POST, "/files/new", SIGNED_IN, make_file, .form = "/files", FILES, .is_page_only = true},
    {POST, "/files/edit", SIGNED_IN, save_edit, .form = "/files/edit", FILES, .is_page_only = true},
    {POST, "/files/folders", SIGNED_IN, make_folder, .form = "/files", FILES},
    {POST, "/files/move", SIGNED_IN, move_file, .form = "/files/manage", FILES},
    {POST, "/files/copy", SIGNED_IN, copy_file, .form = "/files/manage", FILES},
    {DELETE, "/files", SIGNED_IN, delete_file, .form = "/files/count", FILES},
    {OPTIONS, "/files/uploads", PUBLIC, describe_tus, .scope = &files_scope},
    {POST, "/files/uploads", SIGNED_IN, begin_upload, FILES, .is_protocol = true},
    {GET, "/files/uploads/:id", SIGNED_IN, show_upload, FILES, .is_protocol = true, .writes = true},
    {PATCH, "/files/uploads/:id", SIGNED_IN, continue_upload, FILES, .is_protocol = true},
    {DELETE, "/files/uploads/:id", SIGNED_IN, end_upload, FILES, .is_protocol = true},
    {0},
};

const struct feature files_feature = {
    .routes = routes, .workers = WORKERS(&upload_sweeper), .scopes = SCOPES(&files_scope)};
