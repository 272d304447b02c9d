"""Fitting a model on one device or many. Needs only torch, numpy and safetensors."""
