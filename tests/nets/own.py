"""A network as users write them: with `view`, dropout, and its own normalisation."""

from torch import nn


class Net(nn.Module):
    def __init__(self, num_classes):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(3, 4, 3, padding=1), nn.BatchNorm2d(4)
        self.drop, self.linear = nn.Dropout(0.1), nn.Linear(4 * 8 * 8, num_classes)

    def forward(self, x):
        x = self.norm(self.conv((x - 0.5) / 0.25)).relu()
        return self.linear(self.drop(x.view(len(x), -1)))
