"""Trains a network in PyTorch with SOAP, and hands it over with its state to a plain optimizer."""

import numpy as np
import torch

import talweg
import talweg.torch

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(1, 32), torch.nn.Tanh(), torch.nn.Linear(32, 1))
inputs = torch.linspace(-3, 3, 128)[:, None]

optimizer = talweg.torch.Optimizer(model, method="soap", lr=1e-2, precondition_frequency=1)
scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 200, 0.3)
for _ in range(500):
    optimizer.zero_grad()
    loss = torch.nn.functional.mse_loss(model(inputs), torch.sin(inputs))
    loss.backward()
    optimizer.step()
    scheduler.step()
optimizer.save("network.h5")

# A simulation in C++, C or Fortran does the same: it adds arrays of these names, and loads.
simulation = talweg.Optimizer(method="soap")
for name, tensor in model.named_parameters():
    simulation.add(name, np.zeros(tensor.shape, "float32"), np.zeros(tensor.shape, "float32"))
simulation.load("network.h5")
print(f"loss={loss.item():.1e} steps={simulation.step_count} lr={simulation.get('lr'):.1e}")
