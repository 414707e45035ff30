"""The protocol: table definition -> jobs -> workers -> records -> reports. Importing this does not import torch."""
