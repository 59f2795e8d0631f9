# PyInstaller's recipe. build_bundle.py runs it, after drawing the icon.
import sys
from importlib.metadata import packages_distributions
from importlib.resources import files
from pathlib import Path

from packaging.utils import canonicalize_name
from PyInstaller.utils.hooks import collect_dynamic_libs, collect_submodules, copy_metadata

from ctn_gui.document.samples.catalogue import SAMPLES

sys.path.insert(0, SPECPATH)
import third_party
from dependencies import PROJECT, ROOT, required_distributions

needed = {PROJECT["name"], *required_distributions()}
icon = str(ROOT / "build" / "ctn-workbench.png") if sys.platform != "linux" else None

# Commands, codecs and TensorLy's backends are imported by name, which the analysis cannot see.
by_name = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in (ROOT / "ctn_gui").rglob("*.py")
]
for package in ("imagecodecs", "tensorly.tenalg"):
    by_name += collect_submodules(package, filter=lambda name: ".tests" not in name)
by_name += ["tensorly.backend.numpy_backend", "tensorly.backend.pytorch_backend"]

# Whatever else is installed stays out, the extras included, so the list of licences is complete.
strangers = [
    module
    for module, owners in packages_distributions().items()
    if not needed & {canonicalize_name(owner) for owner in owners}
]

analysis = Analysis(
    [str(Path(SPECPATH, "entry.py"))],
    pathex=[str(ROOT)],
    hiddenimports=by_name,
    # jpeglib loads these by their paths, from among two dozen versions of libjpeg.
    binaries=collect_dynamic_libs("jpeglib", search_patterns=["*_6b*", "*turbo210*", "*mozjpeg403*"]),
    datas=[
        (str(ROOT / "LICENSE"), "."),
        (str(ROOT / "resources"), "ctn_gui/resources"),
        *((str(files("skimage") / "data" / each.file), "skimage/data") for each in SAMPLES.values()),
        *(entry for name in needed for entry in copy_metadata(name)),
    ],
    excludes=[*strangers, "tkinter", "readline"],  # readline is under the GPL
    hooksconfig={"matplotlib": {"backends": ["Agg", "SVG", "PDF"]}},
)
# torch's wheel carries its own test programs.
for table in (analysis.binaries, analysis.datas):
    table[:] = [entry for entry in table if Path(entry[0]).parts[:2] != ("torch", "test")]

# As data, the licences also reach the macOS application, which is handed on without the folder.
licences = ROOT / "build" / third_party.FILE_NAME
libraries = [name for name, _, _ in analysis.binaries if Path(name).name == name and ".so" in name]
licences.write_text(third_party.licences(libraries), "utf-8")
analysis.datas.append((licences.name, str(licences), "DATA"))

modules = PYZ(analysis.pure)
programs = [
    EXE(modules, analysis.scripts, exclude_binaries=True, name=name, console=console, icon=icon)
    for name, console in (("ctn-gui", False), ("ctn", True))
]
folder = COLLECT(*programs, analysis.binaries, analysis.datas, name=PROJECT["name"])
if sys.platform == "darwin":
    BUNDLE(
        folder,
        name="CTN Workbench.app",
        icon=icon,
        version=PROJECT["version"],
        info_plist={
            "CFBundleExecutable": "ctn-gui",
            "LSBackgroundOnly": False,
            # Without these, the Finder and the Dock hand the app no files.
            "CFBundleDocumentTypes": [
                {
                    "CFBundleTypeName": "CTN Workbench project",
                    "CFBundleTypeExtensions": ["ctnproj"],
                    "CFBundleTypeRole": "Editor",
                    "LSHandlerRank": "Owner",
                },
                {
                    "CFBundleTypeName": "Picture",
                    "LSItemContentTypes": ["public.image", "public.folder"],
                    "CFBundleTypeRole": "Editor",
                    "LSHandlerRank": "Alternate",
                },
            ],
        },
    )
