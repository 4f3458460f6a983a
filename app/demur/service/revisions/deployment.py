"""Moved."""

from demur.service.models.deploying import deploy_model as deploy_model
