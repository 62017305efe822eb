/* How a backup or a check gets at what is not in its own data folder. */
#include "apps/nodes/folder.h"
#include "takod/app_data.h"

int app_data_pin(struct app_data *data, struct error *error)
{
    const struct config *config = data->config;

    data->options = store_options_of(config->data_folder, &config->settings);
    data->blobs = blobs_pin(config->data_folder, error);
    if (data->options.url)
        data->cluster = store_pin_blobs(&data->options, &data->pool);
    return data->blobs ? 0 : -1;
}

int home_check_reach(const struct home *home, struct error *error)
{
    if (home->is_live && !home->given_up)
        return 0;
    return error_set(error, "its home, %s (%s), %s", home->id, home->label,
                     home->given_up ? "has been given up" : "is away");
}

static int locate(struct peer *out, bool to_write, void *home, struct error *error)
{
    (void)to_write;
    *out = peer_of(home);
    return home_check_reach(home, error) < 0 ? -1 : 1;
}

static void start_channels(void *key)
{
    channels_start(key, 0);
}

static void stop_channels(void *unused)
{
    (void)unused;
    channels_stop();
}

static int open_channels(struct app_data *data, struct error *error)
{
    AUTO_FREE char *keys = xasprintf("%s/keys", data->options.folder);
    const char *id = store_get_meta(data->txn, "seal key") ?: "";

    if (key_open(&data->key, keys, "seal", id, false, error) < 0 || loop_start(error) < 0)
        return -1;
    loop_call(start_channels, &data->key);
    data->has_channels = true;
    return 0;
}

/* The store is read first, since the folder's generation is never behind it. */
static int reach_homes(struct app_data *data, struct error *error)
{
    bool has_others = false;
    struct home folder;

    data->homes = store_list_homes(data->cluster);
    if (folder_identify(&folder, data->options.folder, &data->pool, error) < 0)
        return -1;
    for (size_t i = 0; i < data->homes.count; i++) {
        struct home *home = &data->homes.at[i];

        if (streq(home->id, folder.id) && !folder_fault(&folder, home))
            data->own = home;
        else if (home->has_blobs)
            blobs_use_depot(data->blobs, depot_of_peer(locate, home));
        has_others |= home != data->own && home->is_live;
    }
    return has_others ? open_channels(data, error) : 0;
}

int app_data_reach(struct app_data *data, struct txn *txn, struct error *error)
{
    const char *host_id = store_get_meta(txn, "host");
    const char *url = store_get_s3_url(txn);

    data->txn = txn;
    if (url && !data->config->s3.url)
        return error_set(error, "the blobs are in %s; give the Host's settings with --config", url);
    if (data->cluster && reach_homes(data, error) < 0)
        return -1;
    if (url)
        blobs_use_depot(data->blobs, s3_open(&data->config->s3, host_id));
    return 0;
}

void app_data_free(struct app_data *data)
{
    struct error reported;

    if (data->has_channels) {
        loop_call(stop_channels, NULL);
        loop_stop();
    }
    if (data->cluster)
        store_let_go(data->cluster, &reported);
    blobs_close(data->blobs);
    pool_free(&data->pool);
}
