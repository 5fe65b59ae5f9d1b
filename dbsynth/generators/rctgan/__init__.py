"""RC-TGAN (Gueye, Attabi and Dumas, 2022): CTGAN with the parent rows as context.

Only `network` and `trainer` import torch. A trained generator samples with NumPy.
"""
