"""These cases time each feature through the command line. Each is the words after `ctn`."""

CASES = {
    "start": "--help",
    "fill": "restore scratched.png -o out.png --mask mask.png",
    "denoise": "restore noisy.png -o out.png --sigma auto",
    "find-dust": "restore scratched.png -o out.png --mask auto",
    "stack": "restore stack.npy -o out.npy",
    "batch": "restore pictures -o out --mask mask.png",
    "compare": "experiment clean.png --algorithm gd,ctn,tctn --iterations 10 --report out",
    "inspect": "inspect clean.png --algorithm ctn --iterations 10 -o out",
    "compress": "compress clean.png -o out.npz --rank 8",
    "expand": "expand out.npz -o out.png",
    "export": "export out.ctnproj -o out",
    "pretrain": "pretrain pictures -o out.safetensors --algorithm tctn --steps 3",
}
