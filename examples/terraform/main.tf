# A Worker that counts its visitors in a SQLite database. docs/terraform.md shows how to run it.
terraform {
  required_providers {
    tako = { source = "tako/tako" }
  }
}

variable "greeting" {
  type    = string
  default = "Hello"
}

# These three last: the Worker, its data and its address.

resource "tako_resource" "worker" {
  form = "ModuleWorker@0.3.0"
  name = "visits"
}

resource "tako_resource" "database" {
  form = "SQLiteDatabase@0.2.0"
  name = "visits.db"
}

resource "tako_resource" "endpoint" {
  form       = "WorkerEndpoint@0.3.0"
  name       = "visits.endpoint"
  spec       = { worker = { resourceUid = tako_resource.worker.uid } }
  depends_on = [tako_resource.deployment]
}

# The rest is made anew for each release, under new names, while the last one still serves.

data "tako_artifact" "code" {
  form       = "WorkerBundle@0.2.0"
  folder     = "${path.module}/src"
  entrypoint = "index.js"
}

data "tako_artifact" "migrations" {
  form   = "SQLiteMigrationSet@0.4.0"
  folder = "${path.module}/migrations"
}

locals {
  parts   = [data.tako_artifact.code.artifact, data.tako_artifact.migrations.artifact, local.version]
  release = "visits.${substr(sha256(jsonencode(local.parts)), 0, 12)}"
  version = {
    worker         = { resourceUid = tako_resource.worker.uid }
    handlers       = ["fetch"]
    vars           = { GREETING = var.greeting }
    sqliteBindings = [{ name = "DB", resource = { resourceUid = tako_resource.database.uid } }]
  }
}

resource "tako_resource" "code" {
  form = data.tako_artifact.code.form
  name = "${local.release}.code"
  spec = { artifact = data.tako_artifact.code.artifact }
}

resource "tako_resource" "migrations" {
  form = data.tako_artifact.migrations.form
  name = "${local.release}.migrations"
  spec = { artifact = data.tako_artifact.migrations.artifact }
}

resource "tako_resource" "migrated" {
  form = "SQLiteMigrationApplication@0.4.0"
  name = "${local.release}.migrated"
  spec = {
    database     = { resourceUid = tako_resource.database.uid }
    migrationSet = { resourceUid = tako_resource.migrations.uid }
  }
}

resource "tako_resource" "version" {
  form       = "WorkerVersion@0.5.0"
  name       = local.release
  spec       = merge(local.version, { bundle = { resourceUid = tako_resource.code.uid } })
  depends_on = [tako_resource.migrated]

  lifecycle {
    create_before_destroy = true # and so is all that it depends on
  }
}

resource "tako_resource" "deployment" {
  form = "WorkerDeployment@0.4.0"
  name = "visits.deployment"
  spec = {
    worker   = { resourceUid = tako_resource.worker.uid }
    versions = [{ workerVersion = { resourceUid = tako_resource.version.uid }, weight = 10000 }]
  }
}

output "hostname" {
  value = tako_resource.endpoint.output.hostname
}
