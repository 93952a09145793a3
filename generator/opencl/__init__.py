"""The OpenCL back end."""

from .device import PORTABLE as PORTABLE
from .device import Device as Device
from .routines import DeviceRoutine as DeviceRoutine
from .routines import program as program
from .routines import routine as routine
