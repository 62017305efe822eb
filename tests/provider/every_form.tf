# One Resource of each built-in Form. test_apps.py fails for a Form that is missing here.

variable "secret" {
  type      = string
  ephemeral = true
}

locals {
  migration_versions = toset(["0.2.0", "0.3.0", "0.4.0"])
  worker             = { resourceUid = tako_resource.worker.uid }
}

resource "tako_resource" "entry" {
  form = "https://forms.publisher.example/key-value-entry/1.0.0"
  name = "entry"
  spec = { key = "k", value = "v" }
}

resource "tako_resource" "greeting" {
  form           = "https://forms.publisher.example/rendered-greeting/1.0.0"
  name           = "greeting"
  spec           = { source = { resourceUid = tako_resource.entry.uid }, signed = true }
  private_inputs = { signingKey = var.secret }
}

resource "tako_resource" "worker" {
  form = "ModuleWorker@0.3.0"
  name = "worker"
}

resource "tako_resource" "undeployed" {
  form = "ModuleWorker@0.3.0"
  name = "undeployed"
}

resource "tako_resource" "workflow" {
  form = "DurableWorkflow@0.3.0"
  name = "workflow"
  spec = { worker = { resourceUid = tako_resource.undeployed.uid }, className = "Flow" }
}

resource "tako_resource" "store" {
  for_each = {
    kv     = "EdgeKVNamespace@0.2.0"
    bucket = "ObjectBucket@0.2.0"
    sqlite = "SQLiteDatabase@0.2.0"
  }
  form = each.value
  name = each.key
}

data "tako_artifact" "migrations" {
  form   = "SQLiteMigrationSet@0.4.0"
  folder = "migrations"
}

resource "tako_resource" "migrations" {
  for_each = local.migration_versions
  form     = "SQLiteMigrationSet@${each.key}"
  name     = "migrations-${each.key}"
  spec     = { artifact = data.tako_artifact.migrations.artifact }
}

resource "tako_resource" "migrated" {
  for_each = local.migration_versions
  form     = "SQLiteMigrationApplication@${each.key}"
  name     = "migrated-${each.key}"
  spec = {
    database     = { resourceUid = tako_resource.store["sqlite"].uid }
    migrationSet = { resourceUid = tako_resource.migrations[each.key].uid }
  }
}

# The module's own folder, which has its state in it too.
data "tako_artifact" "assets" {
  form   = "StaticAssetBundle@0.2.0"
  folder = "public"
}

resource "tako_resource" "assets" {
  form = "StaticAssetBundle@0.2.0"
  name = "assets"
  spec = { artifact = data.tako_artifact.assets.artifact }
}

data "tako_artifact" "code" {
  form       = "WorkerBundle@0.2.0"
  folder     = "."
  paths      = ["index.js"]
  entrypoint = "index.js"
}

resource "tako_resource" "actors" {
  form = "ActorNamespace@0.3.0"
  name = "actors"
  spec = { worker = local.worker, className = "Room" }
}

resource "tako_resource" "code" {
  form = "WorkerBundle@0.2.0"
  name = "code"
  spec = { artifact = data.tako_artifact.code.artifact }
}

resource "tako_resource" "version" {
  form = "WorkerVersion@0.5.0"
  name = "version"
  spec = {
    worker                = local.worker
    bundle                = { resourceUid = tako_resource.code.uid }
    handlers              = toset(["fetch", "scheduled", "queue"])
    vars                  = { NOTHING = null, RATE = 0.1 }
    requiredSensitiveVars = ["KEY"]
    kvBindings            = [{ name = "KV", resource = { resourceUid = tako_resource.store["kv"].uid } }]
    assets = {
      bundle           = { resourceUid = tako_resource.assets.uid }
      runWorkerFirst   = false
      notFoundHandling = "none"
    }
  }
  private_inputs = { KEY = var.secret }
}

resource "tako_resource" "deployment" {
  form = "WorkerDeployment@0.4.0"
  name = "deployment"
  spec = {
    worker   = local.worker
    versions = [{ workerVersion = { resourceUid = tako_resource.version.uid }, weight = 10000 }]
  }
}

resource "tako_resource" "endpoint" {
  form       = "WorkerEndpoint@0.3.0"
  name       = "endpoint"
  spec       = { worker = local.worker }
  depends_on = [tako_resource.deployment]
}

resource "tako_resource" "queue" {
  form = "AtLeastOnceQueue@0.2.0"
  name = "queue"
  spec = { messageRetentionSeconds = 3600 }
}

resource "tako_resource" "consumer" {
  form = "QueueConsumer@0.3.0"
  name = "consumer"
  spec = {
    queue                  = { resourceUid = tako_resource.queue.uid }
    worker                 = local.worker
    maxBatchSize           = 10
    maxBatchTimeoutSeconds = 0
    maxConcurrency         = 2
    maxRetries             = 3
    retryDelaySeconds      = 30
  }
  depends_on = [tako_resource.deployment]
}

resource "tako_resource" "cron" {
  form       = "WorkerCronTrigger@0.3.0"
  name       = "cron"
  spec       = { worker = local.worker, cron = "0 0 1 1 *" }
  depends_on = [tako_resource.deployment]
}

resource "tako_resource" "domain" {
  form       = "WorkerCustomDomain@0.3.0"
  name       = "domain"
  spec       = { worker = local.worker, hostname = "Every-Form.example.test" }
  depends_on = [tako_resource.deployment]
}
