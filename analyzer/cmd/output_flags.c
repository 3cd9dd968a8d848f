#include "analyzer/cmd/output_flags.h"

#include "analyzer/base/args.h"
#include "analyzer/base/diag.h"

const char *output_take_flag(struct output *output, int key, const char *value)
{
    static const char *const formats[] = {"text", "json", NULL};

    if (key == OUTPUT_KEY_FORMAT) {
        output->is_json = args_choice(value, formats) == 1;
        return args_choice(value, formats) < 0 ? "text or json" : NULL;
    }
    if (key == OUTPUT_KEY_COLOR) {
        output->color = args_choice(value, screen_color_names);
        return output->color < 0 ? "auto, always or never" : NULL;
    }
    if (key == OUTPUT_KEY_PATH)
        output->path = value;
    else
        output->force = true;
    return NULL;
}

bool output_open(struct output *output, char *const *inputs, size_t input_count)
{
    if (!outfile_open(&output->file, output->path, output->force, inputs, input_count))
        return false;
    output->screen = screen_open(output->file.stream, (enum color_choice)output->color);
    output->json = (struct json){.out = output->file.stream};
    return true;
}

int output_close(struct output *output, int status)
{
    if (status != STATUS_BAD_INPUT)
        return outfile_commit(&output->file) ? status : STATUS_BAD_INPUT;
    outfile_discard(&output->file);
    return status;
}
